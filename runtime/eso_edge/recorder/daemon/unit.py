"""systemd units for `listen` and `serve`."""

import sys
from pathlib import Path

from eso_edge.errors import EsoEdgeError
from eso_edge.recorder.config.file import Config

_UNIT = """\
[Unit]
Description=eso-edge {command}
After=sound.target
RequiresMountsFor={data_dir}
# There is nobody to start it by hand, so never give up.
StartLimitIntervalSec=0

[Service]
ExecStart={python} -m eso_edge {command} {config}
User={user}
Restart=always
RestartSec=5
TimeoutStopSec=10
{own}
NoNewPrivileges=yes
CapabilityBoundingSet=
ProtectSystem=strict
ProtectHome=read-only
{access}={data_dir}
PrivateTmp={private_tmp}
ProtectKernelTunables=yes
ProtectKernelModules=yes
ProtectKernelLogs=yes
ProtectControlGroups=yes
ProtectHostname=yes
RestrictNamespaces=yes
RestrictRealtime=yes
RestrictSUIDSGID=yes
LockPersonality=yes
RestrictAddressFamilies={families}
# adjtimex only reads whether the clock is synchronised: setting it would take a capability.
SystemCallFilter=@system-service adjtimex clock_adjtime clock_adjtime64
SystemCallErrorNumber=EPERM

[Install]
WantedBy=multi-user.target
"""
_LISTEN = """\
Type=notify
WatchdogSec=60
# The start checks the whole database.
TimeoutStartSec=600
# The daemon stops its own source, once it has scored the last of the audio.
KillMode=mixed
Nice=-5
OOMScoreAdjust=-500
# video is for a Raspberry Pi's vcgencmd and a Jetson's GPU.
SupplementaryGroups=audio video
"""
_SERVE = """\
Type=exec
Nice=10
PrivateDevices=yes
"""


def _quoted(path: Path | str, is_argument: bool = False) -> str:
    text = str(path)
    if not text.isprintable() or set(text) & set('"\\'):
        raise EsoEdgeError(f"{text!r}: a unit cannot hold this path; rename it without quotes or backslashes")
    text = text.replace("%", "%%").replace("$", "$$" if is_argument else "$")
    return f'"{text}"' if set(text) & set(" ';") else text


def unit_text(config: Config, config_path: Path, command: str, user: str) -> str:
    paths = [config_path.resolve(), config.data_dir.resolve(), Path(sys.executable)]
    is_offline = command == "listen" and not config.source.command and not config.send.destinations
    is_temporary = any(
        path.is_relative_to(folder)
        for path in (*paths, *(model.path.resolve() for model in config.model))
        for folder in ("/tmp", "/var/tmp")
    )
    return _UNIT.format(
        command=command,
        python=_quoted(paths[2]),
        config=_quoted(paths[0], is_argument=True),
        data_dir=_quoted(paths[1]),
        user=user,
        access="ReadWritePaths" if command == "listen" else "ReadOnlyPaths",
        own=_LISTEN if command == "listen" else _SERVE,
        private_tmp="no\nReadWritePaths=/tmp" if is_temporary else "yes",
        families="AF_UNIX" if is_offline else "AF_UNIX AF_INET AF_INET6 AF_NETLINK",
    )
