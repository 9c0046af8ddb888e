"""Folders that stand for other machines' /sys and /proc, for SONDE_MACHINE_ROOT."""
PMUS = "sys/bus/event_source/devices"


def pmu(name, type, files):
    return {f"{PMUS}/{name}/{path}": text for path, text in {"type": type, **files}.items()}


X86_FORMAT = {
    "format/event": "config:0-7,32-35",
    "format/umask": "config:8-15",
    "format/edge": "config:18",
    "format/cmask": "config:24-31",
    "format/ldlat": "config1:0-15",
}
MEM_LOADS = {"events/mem-loads": "event=0xcd,umask=0x1,ldlat=3"}
MEMORY_CONTROLLER = {
    "cpumask": "0",
    "format/event": "config:0-7",
    "format/umask": "config:8-15",
    "events/cas_count_read": "event=0x04,umask=0x03",
    "events/cas_count_read.scale": "6.103515625e-5",
    "events/cas_count_read.unit": "MiB",
    "events/by_channel": "event=0x05,umask=?",
}
ARM = {
    "format/event": "config:0-15",
    "events/cpu_cycles": "event=0x0011",
    "events/inst_retired": "event=0x0008",
}
ONLINE = {"sys/devices/system/cpu/online": "0-3"}

SERVER = {
    **ONLINE,
    **pmu("cpu", 4, {**X86_FORMAT, **MEM_LOADS}),
    **pmu("uncore_imc_0", 20, MEMORY_CONTROLLER),
    **pmu("uncore_imc_1", 21, MEMORY_CONTROLLER),
}
INTEL_HYBRID = {
    **ONLINE,
    **pmu("cpu_core", 4, {"cpus": "0-1", **X86_FORMAT, **MEM_LOADS}),
    **pmu("cpu_atom", 10, {"cpus": "2-3", **X86_FORMAT}),
}
BIG_LITTLE = {
    **ONLINE,
    **pmu("armv8_cortex_a53", 8, {"cpus": "0,2", **ARM}),
    **pmu("armv8_cortex_a72", 9, {"cpus": "1,3", **ARM}),
    **pmu("arm_dsu_0", 11, {"cpumask": "0", **ARM}),
}


def write_machine(root, files):
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(f"{text}\n")
    return root
