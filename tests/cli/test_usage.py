"""Help, the version, and mistakes on the command line."""
import re


def test_version(sonde):
    assert re.fullmatch(r"sonde \d+\.\d+\.\d+\n", sonde("--version").stdout)


def test_no_command_is_bad_usage(sonde):
    assert "usage: sonde COMMAND" in sonde(status=2).stderr


def test_an_unknown_command_stays_text(sonde):
    assert "unknown command '\\x1b[2Jwipe'" in sonde("\033[2Jwipe", status=2).stderr


def test_every_command_has_help_that_fits_the_page(sonde):
    for name in re.findall(r"^  (\S+(?: \S+)?)  ", sonde("help").stdout, re.MULTILINE):
        page = sonde("help", *name.split()).stdout
        assert page == sonde(*name.split(), "--help").stdout
        assert max(map(len, page.splitlines())) <= 80, name
        assert "unknown flag --nonsense" in sonde(*name.split(), "--nonsense", status=2).stderr
