"""Addresses are read as people type them, and shown without their secrets."""

import pytest
from helpers import refused

from parksight import ParksightError
from parksight.live.addresses import Address, redacted, shown
from parksight.live.certificates import check_pin

PASSWORDS = ["s3cret", "p@ss/w#rd?x", "12/ab", "77#x", "50%off", "a%cd", "a=b/c=d", "é:ü"]


@pytest.mark.parametrize("rest", ["cam.local:554/live", "cam", "[::1]:554/a?pwd=P@ss&b=c@d.e/f"])
@pytest.mark.parametrize("password", PASSWORDS)
def test_a_password_is_read_as_typed(password, rest):
    address = Address.parse(f"rtsp://admin:{password}@{rest}", None)
    assert (address.user, address.password, address.location) == ("admin", password, rest)
    assert Address.parse(address.with_login(), None) == address
    assert address.without_password() == f"rtsp://admin@{rest}"


def test_an_escaped_password_and_one_from_the_environment(monkeypatch):
    assert Address.parse("rtsp://admin:a%2541%2F@cam", None).password == "a%41/"
    assert Address.parse("rtsp://admin@cam", "SECRET").needs_password
    assert not Address.parse("rtsp://admin:@cam", "SECRET").needs_password
    monkeypatch.setenv("SECRET", "a%41")
    assert Address.parse("rtsp://admin@cam", "SECRET").password == "a%41"


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("http://cam/api.cgi?user=admin&password=P@ss99", "http://cam"),
        ("http://cam:81/api.cgi?user=admin&password=P@ss99", "http://cam:81"),
        ("http://me:pw@cam/api.cgi?password=P@ss99", "http://cam"),
        ("rtsp://10.0.0.9:554/user=admin_password=P@ss99_channel=1", "rtsp://10.0.0.9:554"),
        ("rtsps://host:7441/TOKEN99?enableSrtp", "rtsps://host:7441"),
        ("rtsp://admin:ss99", "rtsp://***"),
        ("usb:0", "usb:0"),
        (r"C:\frames\a@b.jpg", r"C:\frames\a@b.jpg"),
        ("day/07:15.jpg", "day/07:15.jpg"),
    ],
)
def test_a_camera_is_shown_by_its_host(source, name):
    assert shown(source) == name
    assert "99" not in redacted(f"Got unexpected extra argument ({source})")


@pytest.mark.parametrize("password", PASSWORDS[:4])
def test_passwords_stay_out_of_errors(password, scene):
    text = f"rtsp://admin:{password}@127.0.0.1:9/live?pwd={password}"
    assert password not in repr(Address.parse(text, None))
    assert password not in refused("watch", "a", text, "--lot", scene.lot)
    for mistyped in (text.removeprefix("rtsp://"), text.replace("//", "/"), "x" + text):
        assert password not in refused("predict", mistyped, "--lot", scene.lot)


def test_a_fingerprint_is_read_as_tools_print_it():
    pin = "sha256:" + "ab" * 32
    for text in (pin, "AB " * 32, "sha256 Fingerprint=" + ":".join(["AB"] * 32)):
        assert check_pin(text) == pin
    with pytest.raises(ParksightError, match="64 hexadecimal"):
        check_pin("ab" * 20)
