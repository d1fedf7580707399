"""Software for an autonomous underwater camera that counts gelatinous zooplankton."""

__version__ = "0.2.0"
