"""Whether a recorder works, and why not: for `status`, the page, the metrics and heartbeats."""

import shutil
from typing import Any

from eso_edge.errors import EsoEdgeError
from eso_edge.recorder.config.file import Config
from eso_edge.recorder.status import status_socket
from eso_edge.store.reader import Selection, reading
from eso_edge.store.rows import DAMAGED_FILES, FILE_NAME, PLANNED, Cause
from eso_edge.times import utc_text

Health = dict[str, Any]
CLIPPING_DBFS = -0.1
_AHEAD_S, _HOT_C = 60, 80
_UNKNOWN_WITHOUT_DAEMON = ("level_dbfs", "peak_dbfs", "footprint", "clips_mb", "uptime_s", "clock_synced")


def judge(state: status_socket.State, config: Config) -> Health:
    """Add `problems`, which mean that calls are being missed, and `notices`, which do not."""
    problems, notices = [], []
    if state["state"] not in PLANNED:
        problems.append(f"not listening: {state['state']}" + f" ({state['detail']})" * bool(state["detail"]))
    elif state.get("recurring_fault"):
        problems.append(f"listening keeps being interrupted ({state['recurring_fault']})")
    if state.get("write_error"):
        problems.append(f"cannot write to the database: {state['write_error']}")
    if damaged := sorted(path.name for path in config.data_dir.glob(DAMAGED_FILES)):
        notices.append(f"a damaged database was set aside as {', '.join(damaged[-3:])}")
    if state.get("fault_before_rest"):
        notices.append(f"it was not listening when its schedule last closed: {state['fault_before_rest']}")
    if state.get("clip_error"):
        notices.append(f"clips are not being kept: {state['clip_error']}")
    if state["clock_synced"] is False:
        notices.append("the clock is not synchronised, so times may be wrong")
    if state.get("ahead_s", 0) > _AHEAD_S:
        notices.append("the source is faster than real time, so times lie in the future; is its rate right?")
    if state["peak_dbfs"] is not None and state["peak_dbfs"] >= CLIPPING_DBFS:
        notices.append("the input is clipping; lower the gain")
    if footprint := state["footprint"]:
        if footprint["throttling"]:
            notices.append(f"the board is slowed down: {footprint['throttling']}")
        if (footprint["temperature_c"] or 0) >= _HOT_C:
            notices.append(f"the board is at {footprint['temperature_c']:.0f} °C")
        if state["ram_budget_mb"] and footprint["resident_mb"] > state["ram_budget_mb"]:
            notices.append(f"memory is over the device's budget of {state['ram_budget_mb']:g} MB")
    notices += [f"{name} is not delivering: {error}" for name, error in state.get("send_errors", {}).items()]
    return {"healthy": not problems, "problems": problems, "notices": notices} | state


def _daemon_state(config: Config, timeout_s: float, try_a_write: bool) -> status_socket.State:
    folder = config.data_dir
    try:
        if state := status_socket.ask(folder, timeout_s, try_a_write):
            return state | {"running": True}
        if folder.is_dir() and status_socket.is_locked(folder):
            name, detail = "no answer", "the daemon is starting, or runs in another container"
        else:
            name, detail = "not running", ""
    except TimeoutError:
        name, detail = "no answer", f"the daemon did not reply within {timeout_s:g} s"
    return dict.fromkeys(_UNKNOWN_WITHOUT_DAEMON) | {
        "recorder": config.recorder,
        "running": name != "not running",
        "state": name,
        "detail": detail,
        "free_mb": round(shutil.disk_usage(folder).free / 1e6) if folder.is_dir() else None,
    }


def health_of(config: Config, timeout_s: float, try_a_write: bool = False) -> Health:
    state = _daemon_state(config, timeout_s, try_a_write)
    state |= {"bouts": {}, "last_bout": None, "sending": {}}
    unreadable = []
    try:
        with reading(config.data_dir / FILE_NAME) as reader:
            latest, span = reader.latest_bouts(Selection(), 1), reader.last_span()
            state["bouts"], state["last_bout"] = reader.totals(), latest[0].facts() if latest else None
            state["sending"] = {name: reader.outbox(name) for name in config.send.destinations}
        if not state["running"]:
            ending = "stopped at" if span and span.cause == Cause.STOPPED else "died or lost power after"
            when = f"{ending} {utc_text(span.end_utc)[:19]}Z" if span else "has never run"
            state["detail"] = f"the daemon {when}"
    except EsoEdgeError as error:
        unreadable.append(str(error))
    health = judge(state, config)
    health["problems"] += unreadable
    health["notices"] += [
        f"{name} rejected {outbox['rejected']} message(s); `listen --resend` tries them again"
        for name, outbox in state["sending"].items()
        if outbox["rejected"]
    ]
    return health | {"healthy": not health["problems"]}


def readings(health: Health) -> dict[str, str]:
    """The main figures, in words."""
    footprint, level, free_mb = health["footprint"], health["level_dbfs"], health["free_mb"]
    clips = "" if health["clips_mb"] is None else f", clips take {_size(health['clips_mb'])}"
    words = {
        "input": "closed" if level is None else f"{level:.0f} dBFS, peak {health['peak_dbfs']:.0f} dBFS",
        "disk": "unknown" if free_mb is None else f"{_size(free_mb)} free{clips}",
        "power": "unknown",
        "load": "unknown",
    }
    if footprint:
        energy_j, heat_c = footprint["energy_j"], footprint["temperature_c"]
        watts = "" if energy_j is None else f"{energy_j / footprint['duration_s']:.2f} W, by "
        words["power"] = watts + footprint["meter"]
        words["load"] = f"{footprint['cpu_percent']:.1f} % of a core, {footprint['resident_mb']:.0f} MB"
        words["load"] += "" if heat_c is None else f", {heat_c:.0f} °C"
    elif health["uptime_s"] is not None:
        words["power"] = words["load"] = "no reading yet"
    for name, outbox in health["sending"].items():
        words[name] = f"{outbox['waiting']:,} waiting"
    return words


def _size(megabytes: float) -> str:
    return f"{megabytes / 1000:.1f} GB" if megabytes >= 1000 else f"{megabytes:.0f} MB"
