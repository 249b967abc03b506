"""JSON lines, the webhook and the metrics."""

import base64
import json
import ssl
import subprocess
import threading
from contextlib import contextmanager
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from brokers import loopback_certificate
from cameras import PASSWORD, http_camera
from helpers import COMMAND, completed, free_port, json_lines, process, program, run, wait_for
from prometheus_client.parser import text_string_to_metric_families
from told_sites import ToldSite

from parksight.outputs import Output, webhook
from parksight.outputs.json_lines import JsonLines
from parksight.outputs.metrics import metrics_text
from parksight.outputs.webhook import Webhook
from parksight.site.state import News


def test_json_lines_give_changes_and_events(capsys):
    site = ToldSite(JsonLines())
    site.see("south", "ee")
    site.see("south", "eo")
    site.overstay("south/2")
    *changes, event = json_lines(capsys.readouterr().out)
    assert [(line["id"], line["state"], line["empty"]) for line in changes] == [
        ("1", "empty", 2),
        ("2", "empty", 2),
        ("2", "occupied", 1),
    ]
    assert changes[-1]["since"] == event["since"] == "2027-01-04T13:00:00+01:00"
    assert (event["event"], event["limit_minutes"]) == ("overstay", 30)


def test_a_reader_that_fell_behind_is_told_every_state_again(capsys):
    site = ToldSite(output := JsonLines())
    site.see("north", "eoe")
    site.see("south", "eo")
    capsys.readouterr()
    output.handle(News(site.state, missed=3))
    assert "".join(line["state"][0] for line in json_lines(capsys.readouterr().out)) == "eoeeo"


def test_watch_fails_once_its_reader_has_gone(scene, monkeypatch):
    monkeypatch.setenv("PARKSIGHT_CAMERA_PASSWORD", PASSWORD)
    with http_camera(scene.picture.read_bytes) as camera:
        watch = ["watch", camera.address + "/mjpeg", "--lot", scene.lot, "--frozen-after", 999]
        with process(*COMMAND, *watch, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as watcher:
            lines = [watcher.stdout.readline() for _ in range(30)]  # nothing more is written
            watcher.stdout.close()
            assert watcher.wait(60) != 0 and "standard output" in watcher.stderr.read()
    assert [json.loads(line)["state"] for line in lines] == scene.states()


def test_watch_fails_when_the_disk_is_full(scene):
    watch = ["watch", scene.picture, "--lot", scene.lot]
    with open("/dev/full", "w") as full, process(*COMMAND, *watch, stdout=full) as watcher:
        assert watcher.wait(60) == 1


class _Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status = self.server.status
        self.server.request_line = self.path, self.headers["Authorization"]
        (self.server.taken if status == 204 else self.server.refused).append(body)
        self.send_response(status)
        self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def receiver(port=0, tls=None):
    with ThreadingHTTPServer(("127.0.0.1", port), _Receiver) as server:
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*tls)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        server.status, server.taken, server.refused = 204, [], []
        server.host = f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@pytest.fixture
def short_pauses(monkeypatch):
    monkeypatch.setattr(webhook, "_PAUSE_S", 0.01)


def changes_in(messages, place):
    return [c["state"] for message in messages for c in message["changes"] if c["id"] == place]


def test_watch_posts_to_a_webhook_over_tls_with_a_password(scene, tmp_path, monkeypatch):
    monkeypatch.setenv("PARKSIGHT_WEBHOOK_PASSWORD", "p@ss")
    tls = loopback_certificate(tmp_path)
    with receiver(tls=tls) as server:
        hook = ["--webhook", f"https://sign@{server.host}/in?key=1", "--webhook-ca", tls[0]]
        run("watch", scene.picture, "--lot", scene.lot, *hook)
    assert server.request_line == ("/in?key=1", f"Basic {base64.b64encode(b'sign:p@ss').decode()}")
    assert (server.taken[-1]["empty"], server.taken[-1]["running"]) == (20, False)
    assert changes_in(server.taken, "north/1")[-1] == "occupied"


def test_retries_keep_every_change_in_order_under_the_counts_of_now(short_pauses):
    port = free_port()
    site = ToldSite(output := Webhook(f"http://127.0.0.1:{port}/TOKEN"))
    site.see("south", "ee")
    assert "refused" in output.fault and "TOKEN" not in output.fault
    with receiver(port) as server:
        server.status = 503
        site.see("south", "eo")
        site.overstay("south/2")
        wait_for(lambda: output.tick() or "503" in output.fault)
        site.see("south", "ee")
        server.status = 204
        wait_for(lambda: output.tick() or not output.fault)
        output.close()
    assert changes_in(server.taken, "south/2") == ["unknown", "empty", "occupied", "empty"]
    assert [event["id"] for message in server.taken for event in message["events"]] == ["south/2"]
    assert {message["empty"] for message in server.taken} == {2}


def test_a_long_outage_is_bounded_and_ends_with_every_state(short_pauses, monkeypatch):
    monkeypatch.setattr(webhook, "MOST_WAITING_CHANGES", 10)
    with receiver() as server:
        server.status = 302
        site = ToldSite(output := Webhook(f"http://{server.host}"))
        site.see("north", "oee")
        assert "redirects" in output.fault
        for letters in ["ee", "eo"] * 50:
            site.see("south", letters)
        server.status = 204
        output.close()
    (message,) = server.taken
    assert message["missed"] and len(message["changes"]) <= 14
    last = {change["id"]: change["state"] for change in message["changes"]}
    assert last == {place.id: place.state for place in site.state.places.values()}


def test_a_quiet_site_posts_only_heartbeats(short_pauses, monkeypatch):
    with receiver() as server:
        site = ToldSite(output := Webhook(f"http://{server.host}"))
        site.see("south", "ee")
        for _ in range(200):
            site.see("south", "ee")
            output.tick()
        assert len(server.taken) == 1
        monkeypatch.setattr(webhook, "HEARTBEAT_S", 0)
        wait_for(lambda: output.tick() or len(server.taken) > 1)
    assert server.taken[-1]["changes"] == [] and server.taken[-1]["running"]


class _Nowhere(Output):
    def handle(self, news):
        pass


def test_promtool_accepts_the_metrics_whatever_the_names():
    odd = 'a"b\\ {é}'
    site = ToldSite(_Nowhere(), {odd: {"1": {"zone": odd + "\n"}, "2": {}}, "south": {"1": {}}})
    site.see(odd, "eo")
    site.lose("south")
    text = metrics_text(replace(site.state, name=odd), {"mqtt": "down", "webhook": ""}).decode()
    checked = completed(program("promtool"), "check", "metrics", input=text)
    assert checked.returncode == 0, checked.stderr
    values = {
        (sample.name, *(v for k, v in sorted(sample.labels.items()) if k != "site")): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }
    expected = {
        ("parksight_spaces", "unknown"): 1,
        ("parksight_zone_spaces", "empty", odd + "\n"): 1,
        ("parksight_camera_spaces", odd, "occupied"): 1,
        ("parksight_camera_up", odd): 1,
        ("parksight_camera_up", "south"): 0,
        ("parksight_camera_status", "south", "lost"): 1,
        ("parksight_output_up", "mqtt"): 0,
        ("parksight_output_up", "webhook"): 1,
    }
    assert {key: values[key] for key in expected} == expected
