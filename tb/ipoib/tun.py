"""What a test of hca-ipoib needs from this computer."""

import os

import pytest


def need_tun() -> None:
    """udev opens the device to everyone, but a container or a chroot may not."""
    if not os.access("/dev/net/tun", os.R_OK | os.W_OK):
        pytest.skip("this user may not open /dev/net/tun")
