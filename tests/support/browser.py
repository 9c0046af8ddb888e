"""Headless browsers with no network, and a page of sonde's as a user handles it."""
import os
import re
import shutil
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from selenium import webdriver
from selenium.common import StaleElementReferenceException
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.common.by import By
from selenium.webdriver.firefox.service import Service as FirefoxService
from selenium.webdriver.support.wait import WebDriverWait

from support.tools import need

FLAGS = [
    "--headless", "--disable-quic", "--no-first-run", "--disable-sync",
    "--disable-background-networking", "--disable-component-update", "--disable-dev-shm-usage",
    "--host-resolver-rules=MAP * ~NOTFOUND", "--no-proxy-server",
    "--force-prefers-reduced-motion", "--window-size=1400,900",
]

# No name can be looked up, and updates, telemetry and Mozilla's other services are off.
FIREFOX_PREFERENCES = {
    "network.dns.disabled": True, "network.proxy.type": 0, "network.trr.mode": 5,
    "app.update.disabledForTesting": True,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "browser.region.network.url": "", "ui.prefersReducedMotion": 1,
    **dict.fromkeys([
        "app.normandy.enabled", "app.update.auto", "browser.newtabpage.enabled",
        "browser.safebrowsing.downloads.enabled", "browser.safebrowsing.malware.enabled",
        "browser.safebrowsing.phishing.enabled", "browser.search.update",
        "datareporting.healthreport.uploadEnabled", "datareporting.policy.dataSubmissionEnabled",
        "datareporting.usage.uploadEnabled", "dom.push.connection.enabled",
        "extensions.getAddons.cache.enabled", "extensions.systemAddon.update.enabled",
        "extensions.update.enabled", "media.gmp-manager.updateEnabled",
        "network.captive-portal-service.enabled", "network.connectivity-service.enabled",
        "toolkit.telemetry.enabled", "toolkit.telemetry.unified",
    ], False),
}


@contextmanager
def chromium(graphics="--disable-gpu"):
    options = webdriver.ChromeOptions()
    # Chromium refuses to start as root with its sandbox on.
    for flag in [*FLAGS, graphics, *(["--no-sandbox"] if os.geteuid() == 0 else [])]:
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    options.ignore_local_proxy_environment_variables()
    with webdriver.Chrome(service=Service(need("chromedriver")), options=options) as driver:
        yield driver


class Firefox(webdriver.Firefox):
    """Its driver has no log of the page's errors, but they are in what Firefox prints."""

    def __init__(self, log_path, driver_path, options):
        # With this, Firefox would crash sooner than connect to another machine.
        environment = {"MOZ_DISABLE_NONLOCAL_CONNECTIONS": "1", "HOME": str(log_path.parent)}
        service = FirefoxService(driver_path, log_path=str(log_path), env=os.environ | environment)
        super().__init__(options=options, service=service)
        self.printed = log_path.open(errors="replace")

    def get_log(self, _kind):
        errors = re.findall(r"JavaScript error: file:.*", self.printed.read())
        return [{"message": error} for error in errors]


@contextmanager
def firefox(folder):
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    installed = cache / "sonde-dev/geckodriver/bin/geckodriver"
    options = webdriver.FirefoxOptions()
    options.binary_location = shutil.which("firefox-esr") or need("firefox")
    options.add_argument("-headless")
    for name, value in FIREFOX_PREFERENCES.items():
        options.set_preference(name, value)
    options.ignore_local_proxy_environment_variables()
    driver_path = str(installed) if installed.exists() else need("geckodriver")
    with Firefox(folder / "log", driver_path, options) as driver, driver.printed:
        yield driver


class Page:
    """Positions are a fraction of an element's width, and pixels from its top."""

    def __init__(self, driver):
        self.driver = driver

    def open(self, path, state=""):
        self.driver.get("about:blank")
        self.driver.get(f"{Path(path).resolve().as_uri()}#{state}")
        self.wait(lambda: self.texts("main, p.empty"))
        return self

    def wait(self, condition):
        return WebDriverWait(self.driver, 60, 0.02).until(lambda _: condition())

    def errors(self):
        return [entry["message"] for entry in self.driver.get_log("browser")]

    def state(self):
        """What the URL says, which is a little behind while the user types or drags."""
        return dict(parse_qsl(urlsplit(self.driver.current_url).fragment))

    def reload(self):
        self.driver.refresh()
        self.wait(lambda: self.texts("main"))

    def back(self, has_arrived):
        self.driver.back()
        self.wait(has_arrived)

    def answer_prompt(self, selector, text):
        """Clicks what asks a question."""
        self.find(selector).click()
        prompt = self.driver.switch_to.alert
        prompt.send_keys(text)
        prompt.accept()

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def each(self, selector, expression):
        script = f"return [...document.querySelectorAll(arguments[0])].map(e => {expression})"
        return self.driver.execute_script(script, selector)

    def texts(self, selector):
        return self.each(selector, "e.textContent")

    def text(self, selector):
        text, = self.texts(selector)
        return text

    def box(self, selector):
        box, = self.each(selector, "e.getBoundingClientRect().toJSON()")
        return box

    def cells(self, selector):
        return self.each(selector, "[...e.children].map(cell => cell.textContent)")

    def rows(self, table="main"):
        """The rows in view, each from its headings to its cells. Of namesakes, the last counts."""
        headings, *rows = self.cells(f"{table} .row")
        return [dict(zip(headings, row)) for row in rows]

    def _holding(self, selector, text):
        index = [text in each for each in self.texts(selector)].index(True)
        return self.driver.find_elements(By.CSS_SELECTOR, selector)[index]

    def click(self, selector, text=""):
        """A table makes its rows anew when it is scrolled or resized."""
        def attempt(_):
            self._holding(selector, text).click()
            return True

        WebDriverWait(self.driver, 60, 0.02, [StaleElementReferenceException]).until(attempt)

    def within(self, selector, text, inner):
        return self._holding(selector, text).find_element(By.CSS_SELECTOR, inner)

    def press(self, *keys):
        ActionChains(self.driver).send_keys(*keys).perform()

    def _moved(self, actions, selector, x, y):
        box = self.box(selector)
        point = round(box["x"] + x * box["width"]), round(box["y"] + y)
        actions.w3c_actions.pointer_action.move_to_location(*point)
        return actions

    def point(self, selector, x, y):
        """Actions that start by moving there."""
        return self._moved(ActionChains(self.driver, duration=0), selector, x, y)

    def hover(self, selector, x, y):
        """The tooltip's heading and facts, or None."""
        self.point(selector, x, y).perform()
        if not self.texts(".tooltip:not([hidden])"):
            return None
        facts = dict(zip(self.texts(".tooltip dt"), self.texts(".tooltip dd")))
        return {"name": self.texts(".tooltip > *")[0], **facts}

    def drag(self, selector, start, end, y):
        actions = self.point(selector, start, y).click_and_hold()
        self._moved(actions, selector, end, y).release().perform()

    def drag_by(self, selector, right, down):
        actions = self.point(selector, 0.5, self.box(selector)["height"] // 2).click_and_hold()
        actions.move_by_offset(right, down).release().perform()

    def pixel(self, canvas, x, y):
        """Red, green and blue."""
        read = f"[...e.getContext('2d').getImageData({x} * e.width, {y}, 1, 1).data].slice(0, 3)"
        return tuple(self.each(canvas, read)[0])
