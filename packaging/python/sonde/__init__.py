"""Drives the `sonde` command from test harnesses. For devlib, see sonde.devlib."""
from .session import ConnectionLost, Session, SondeError

__all__ = ["ConnectionLost", "Session", "SondeError"]
