"""The MQTT output against a real Mosquitto, and as Home Assistant's own core sees it."""

import json
import os
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from brokers import PASSWORD, Broker, Relay
from cameras import PASSWORD as CAMERA_PASSWORD
from cameras import http_camera
from helpers import COMMAND, ROOT, invoke, process, run, unavailable, wait_for
from hypothesis import given
from hypothesis import strategies as st
from told_sites import LOTS, ToldSite

from parksight.outputs.mqtt import Mqtt
from parksight.outputs.mqtt.topics import topic_level
from parksight_core.errors import ParksightError

NORTH, SITE = "parksight/north", "parksight/_site/town"


@pytest.fixture
def broker(tmp_path):
    broker = Broker(tmp_path)
    broker.start()
    yield broker
    broker.kill()


@pytest.fixture
def publish(broker):
    """Starts a site that publishes to the broker; its output is `site.mqtt`."""
    with ExitStack() as outputs:

        def start(address=broker.address, ca_file=None, **about):
            output = Mqtt(address, ca_file)
            site = ToldSite(output, **about)
            site.mqtt = outputs.enter_context(closing(output))
            return site

        yield start


@given(st.text(), st.text())
def test_names_stay_one_distinct_topic_level(first, second):
    assert not set(topic_level(first)) & set("/+#$ \0")
    assert (topic_level(first) == topic_level(second)) == (first == second)


def test_cameras_zones_kinds_bays_and_health(broker, publish):
    site = publish()
    site.see("north", "eoe")
    site.see("south", "eo")
    retained = broker.wait_for(
        {
            f"{NORTH}/availability": "online",
            f"{NORTH}/space/2": "occupied",
            f"{NORTH}/since/2": "2027-01-04T13:00:00+01:00",
            f"{NORTH}/count/empty": "2",
            "parksight/south/count/empty": "1",
            f"{SITE}/count/empty": "2",
            f"{SITE}/zone/level_201/count/empty": "1",
            f"{SITE}/kind/loading/count/empty": "0",
            f"{SITE}/bay/B_2f1/state": "empty",
            f"{SITE}/camera/south/status": "live",
        }
    )
    config = json.loads(retained["homeassistant/binary_sensor/parksight-north/space-1/config"])
    assert config["unique_id"] == "parksight-north__space-1"
    assert retained[config["state_topic"]] == "empty"


def test_a_lost_camera_never_makes_a_sign_say_full(broker, publish):
    with broker.subscriber() as sign:
        site = publish()
        site.see("north", "eeo")
        site.see("south", "oo")
        site.lose("north")
        broker.wait_for(
            {
                f"{NORTH}/availability": "offline",
                f"{NORTH}/count/empty": None,
                f"{NORTH}/count/unknown": "3",
                f"{SITE}/count/empty": None,
                f"{SITE}/count/occupied": "2",
                f"{SITE}/zone/level_201/count/empty": None,
                f"{SITE}/camera/north/status": "lost",
                f"{SITE}/camera/north/problem": "no picture",
            }
        )
        signs = (f"{NORTH}/count/empty", f"{SITE}/count/empty")
        assert {m.payload for m in sign.heard if m.topic in signs} == {b"", b"2"}
    site.see("north", "ooo")
    broker.wait_for({f"{SITE}/count/empty": "0", f"{SITE}/camera/north/problem": None})


@pytest.mark.parametrize("restart", [True, False])
def test_what_was_removed_is_cleared(broker, publish, restart):
    site = publish()
    site.see("north", "eoe")
    site.see("south", "eo")
    with broker.subscriber() as user:
        user.publish(f"{NORTH}/note", "mine", qos=1, retain=True).wait_for_publish()
    broker.wait_for({"parksight/south/space/2": "occupied"})
    if restart:
        site.mqtt.close()
        publish(lots={"north": {"1": {}}})
    else:
        site.change_lots({"north": {"1": {}}})
    gone = ("south", "level", "loading", "bay", "space/2", "space-2", "since/3")
    wait_for(lambda: not any(word in topic for topic in broker.retained() for word in gone))
    broker.wait_for(
        {f"{NORTH}/space/1": "unknown", f"{NORTH}/count/empty": None, f"{NORTH}/note": "mine"}
    )


def test_a_camera_that_moved_to_another_site_is_left_alone(broker, publish):
    publish().mqtt.close()
    publish(lots={"south": LOTS["south"]}, name="village").see("south", "eo")
    broker.wait_for({"parksight/south/availability": "online"})
    publish(lots={"north": LOTS["north"]}).see("north", "eee")
    broker.wait_for({f"{SITE}/camera/south/status": None, "parksight/south/space/1": "empty"})


def test_a_dead_connection_cannot_leave_it_offline(broker, publish):
    with closing(Relay(broker.port)) as relay:
        site = publish(f"mqtt://127.0.0.1:{relay.port}")
        site.see("north", "eee")
        broker.wait_for({f"{NORTH}/availability": "online"})
        relay.reset_clients()
        site.see("north", "ooe")
        broker.wait_for({f"{NORTH}/count/empty": "1", f"{NORTH}/availability": "online"})
        for dead in relay.forgotten[:2]:  # the broker has ended them, so no will is left
            dead.settimeout(60)
            while dead.recv(65536):
                pass
        with broker.subscriber() as late_will:
            late_will.publish(f"{NORTH}/availability", "offline", 1, True).wait_for_publish()
        broker.wait_for({f"{NORTH}/availability": "online"})
        site.mqtt.close()


def test_states_outlast_a_broker_restart(broker, publish):
    site = publish()
    site.see("south", "ee")
    broker.kill()
    wait_for(lambda: site.mqtt.tick() or site.mqtt.fault)
    site.see("south", "eo")
    broker.start()
    broker.wait_for({"parksight/south/space/2": "occupied", f"{SITE}/availability": "online"})
    wait_for(lambda: site.mqtt.tick() or not site.mqtt.fault)


def test_an_event_waits_for_the_connection_and_is_not_retained(broker, publish):
    with closing(Relay(broker.port)) as relay, broker.subscriber() as listener:
        site = publish(f"mqtt://127.0.0.1:{relay.port}")
        relay.reset_clients()
        site.overstay("south/2", picture=b"jpeg")
        events = wait_for(lambda: [m for m in listener.heard if m.topic == f"{SITE}/event"])
        assert f"{SITE}/event" not in broker.wait_for({f"{SITE}/overstays": "1"})
        site.mqtt.close()
    event = json.loads(events[0].payload)
    assert (event["event"], event["id"], event["picture"]) == ("overstay", "south/2", "anBlZw==")


def test_a_wrong_scheme_or_certificate_is_named(broker, publish):
    for address, advice in [
        (f"mqtt://127.0.0.1:{broker.tls_port}", "write mqtts://"),
        (f"mqtts://127.0.0.1:{broker.port}", "write mqtt://"),
        (broker.secure_address, "mqtt_ca"),
    ]:
        output = publish(address).mqtt
        assert advice in wait_for(lambda output=output: output.tick() or output.fault)
    for address in (
        "http://127.0.0.1",
        "mqtt://",
        "mqtt://127.0.0.1/a/#",
        "mqtt://127.0.0.1:99999",
    ):
        with pytest.raises(ParksightError, match="mqtt"):
            Mqtt(address)


def test_two_services_of_one_name_are_told_so(publish):
    first, _ = publish(lots={}), publish(lots={})
    wait_for(lambda: first.mqtt.tick() or "another service" in first.mqtt.fault)


def test_watch_over_tls_with_a_password(broker, scene, monkeypatch):
    address = f"{broker.secure_address}/city/cars"
    arguments = [scene.picture, "--lot", scene.lot, "--mqtt", address, "--mqtt-ca"]
    monkeypatch.setenv("PARKSIGHT_MQTT_PASSWORD", PASSWORD)
    run("watch", *arguments, broker.certificate)
    retained = broker.retained()
    assert [retained[f"city/cars/north/space/{n}"] for n in range(1, 31)] == scene.states()
    assert retained["city/cars/north/availability"] == "offline"
    monkeypatch.setenv("PARKSIGHT_MQTT_PASSWORD", "wrong-secret")
    result = invoke("watch", *arguments, broker.certificate)
    assert result.exit_code == 1 and "refused" in result.stderr
    assert "wrong-secret" not in result.output


@pytest.mark.parametrize("end", ["terminate", "kill"])
def test_blocked_output_holds_up_nothing_and_the_end_is_offline(broker, scene, monkeypatch, end):
    monkeypatch.setenv("PARKSIGHT_CAMERA_PASSWORD", CAMERA_PASSWORD)
    unread, full = os.pipe()
    os.set_blocking(full, False)
    os.write(full, bytes(1 << 20))
    os.set_blocking(full, True)
    with http_camera(scene.picture.read_bytes) as camera:
        watch = ["watch", camera.address + "/mjpeg", "--lot", scene.lot, "--mqtt", broker.address]
        with process(*COMMAND, *watch, stdout=full) as watcher:
            broker.wait_for({f"{NORTH}/availability": "online", f"{NORTH}/count/empty": "20"})
            getattr(watcher, end)()
            assert watcher.wait(60) == (0 if end == "terminate" else -9)
    broker.wait_for(
        {f"{NORTH}/availability": "offline", "parksight/_site/north/availability": "offline"}
    )
    os.close(unread)
    os.close(full)


def test_home_assistant_discovers_the_entities_and_sees_them_go(broker, publish, tmp_path):
    python = Path(
        os.environ.get("HOME_ASSISTANT_PYTHON", ROOT / ".tools/home-assistant/bin/python")
    )
    if not python.exists():
        unavailable("Home Assistant is not installed; see .ci/run")
    site, states_file = publish(), tmp_path / "states.json"
    site.see("north", "eou")
    site.see("south", "oo")
    script = Path(__file__).with_name("home_assistant.py")
    with (
        (tmp_path / "log").open("w") as log,
        process(python, "-I", script, broker.port, states_file, stderr=log) as core,
    ):

        def wait_until(expected):
            def holds():
                assert core.poll() is None, (tmp_path / "log").read_text()
                states = json.loads(states_file.read_text()) if states_file.exists() else {}
                shown = {name: states.get(name, {}).get("state") for name in expected}
                return shown == expected and states

            return wait_for(holds, 180)

        town = "town (whole site)"
        states = wait_until(
            {
                "north Space 1": "off",
                "north Space 2": "on",
                "north Space 3": "unknown",
                "north Empty": "1",
                f"{town} Occupied": "3",
                f"{town} level 1 empty": "1",
                f"{town} Bay B/1": "on",
                f"{town} Camera north": "live",
                f"{town} Overstays": "0",
                f"{town} Limit": "unknown",
            }
        )
        assert states["north Space 2"]["since"] == "2027-01-04T13:00:00+01:00"
        site.overstay("south/2")
        assert wait_for(lambda: wait_until({})[f"{town} Limit"].get("space")) == "south/2"
        site.lose("north")
        wait_until(
            {
                "north Space 1": "unavailable",
                "north Empty": "unavailable",
                "south Space 1": "on",
                f"{town} Empty": "unknown",
                f"{town} Camera north": "lost",
            }
        )
        site.change_lots({"south": LOTS["south"]})
        wait_until({"north Space 1": None, f"{town} Camera north": None})
        site.mqtt.close()
        wait_until({"south Space 1": "unavailable", f"{town} Overstays": "unavailable"})
    assert "homeassistant.components.mqtt" not in (tmp_path / "log").read_text()
