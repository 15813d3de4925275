"""systemd units for `listen` and `serve`. They use nothing newer than systemd 237, which JetPack 4 has."""

import os
import pwd
import re
import shutil
import sys
from pathlib import Path

from eso_edge.errors import EsoEdgeError
from eso_edge.recorder.config.file import Config

_UNIT = """\
[Unit]
Description=eso-edge {command}
{unit_lines}
# There is nobody to start it by hand, so never give up.
StartLimitIntervalSec=0

[Service]
ExecStart={python} -m eso_edge {command} {config}
User={user}
Restart=always
RestartSec=5
TimeoutStopSec=10
{service_lines}

NoNewPrivileges=yes
CapabilityBoundingSet=
ProtectSystem=strict
ProtectHome=read-only
ProtectKernelTunables=yes
ProtectKernelModules=yes
ProtectControlGroups=yes
RestrictNamespaces=yes
RestrictRealtime=yes
LockPersonality=yes
SystemCallFilter=~@cpu-emulation @debug @keyring @module @mount @obsolete @raw-io @reboot @swap
SystemCallErrorNumber=EPERM

[Install]
WantedBy=multi-user.target
"""
_LISTEN_LINES = [
    "Type=notify",
    "WatchdogSec=60",
    "# The start checks the whole database.",
    "TimeoutStartSec=600",
    "# The daemon stops its own source, once it has scored the last of the audio.",
    "KillMode=mixed",
    "Nice=-5",
    "OOMScoreAdjust=-500",
    "# video is for a Raspberry Pi's vcgencmd and a Jetson's GPU.",
    "SupplementaryGroups=audio video",
]
_SERVE_LINES = ["Type=simple", "Nice=10", "PrivateDevices=yes"]
_WITH_NETWORK = "RestrictAddressFamilies=AF_UNIX AF_INET AF_INET6 AF_NETLINK"
_WITHOUT_NETWORK = "RestrictAddressFamilies=AF_UNIX"
_SOUND_SERVER = re.compile(r"\b(parec|parecord|pacat|pw-record|pw-cat|pulse(audio|src)?|pipewire(src)?)\b")


def uses_sound_server(config: Config) -> bool:
    """Whether the source names PulseAudio or PipeWire, or one of their programs."""
    source_text = config.source.device or " ".join(config.source.command)
    return bool(_SOUND_SERVER.search(source_text.casefold()))


def listen_unit(config: Config, config_path: Path, user: str) -> str:
    unit_lines = ["After=sound.target"]
    service_lines = [*_LISTEN_LINES, f"ReadWritePaths={_quoted(config.data_dir.resolve())}"]
    needs_network = config.source.command or config.send.destinations
    service_lines.append(_WITH_NETWORK if needs_network else _WITHOUT_NETWORK)
    user_id = _user_id(user)
    if user_id is not None:
        unit_lines.append(f"After=user@{user_id}.service")
        service_lines.append("# Where a source finds the user's PulseAudio or PipeWire.")
        service_lines.append(f"Environment=XDG_RUNTIME_DIR=/run/user/{user_id}")
    elif uses_sound_server(config):
        raise EsoEdgeError(f"there is no account {user} here, so the unit cannot name its sound server")
    return _unit("listen", config, config_path, user, unit_lines, service_lines)


def serve_unit(config: Config, config_path: Path, user: str) -> str:
    service_lines = [*_SERVE_LINES, f"ReadOnlyPaths={_quoted(config.data_dir.resolve())}", _WITH_NETWORK]
    return _unit("serve", config, config_path, user, [], service_lines)


def _unit(
    command: str,
    config: Config,
    config_path: Path,
    user: str,
    unit_lines: list[str],
    service_lines: list[str],
) -> str:
    data_dir = config.data_dir.resolve()
    disk = next(path for path in (data_dir, *data_dir.parents) if os.path.ismount(path))
    if disk != Path("/"):
        unit_lines += [
            "# A disk that is late is tried again at each restart. Requiring it would give up for good.",
            f"Wants={_mount_unit_name(disk)}",
            f"After={_mount_unit_name(disk)}",
        ]
        mountpoint = shutil.which("mountpoint") or "/bin/mountpoint"
        service_lines += [
            "# Never write into the bare mount point. The + looks outside the sandbox.",
            f"ExecStartPre=+{mountpoint} -q {_quoted_argument(disk)}",
        ]
    needed_paths = [config_path.resolve(), data_dir, Path(sys.executable)]
    needed_paths += [model.path.resolve() for model in config.model]
    if any(path.is_relative_to("/tmp") or path.is_relative_to("/var/tmp") for path in needed_paths):
        service_lines += ["PrivateTmp=no", "ReadWritePaths=/tmp"]
    else:
        service_lines.append("PrivateTmp=yes")
    return _UNIT.format(
        command=command,
        python=_quoted(Path(sys.executable)),
        config=_quoted_argument(config_path.resolve()),
        user=user,
        unit_lines="\n".join(unit_lines),
        service_lines="\n".join(service_lines),
    )


def _user_id(user: str) -> int | None:
    try:
        return pwd.getpwnam(user).pw_uid
    except KeyError:
        return None


def _mount_unit_name(mount_point: Path) -> str:
    """As `systemd-escape --path --suffix=mount` gives it."""
    path = os.fsencode(mount_point).strip(b"/")
    escaped = re.sub(rb"^\.|[^\w:./]", lambda byte: rb"\x%02x" % ord(byte[0]), path)
    return escaped.decode().replace("/", "-") + ".mount"


def _quoted(path: Path) -> str:
    text = str(path)
    if not text.isprintable() or set(text) & set('"\\'):
        raise EsoEdgeError(f"{text!r}: a unit cannot hold this path; rename it without quotes or backslashes")
    text = text.replace("%", "%%")
    return f'"{text}"' if set(text) & set(" ';") else text


def _quoted_argument(path: Path) -> str:
    """In a command's arguments, systemd also expands `$`."""
    return _quoted(path).replace("$", "$$")
