import stat

import pytest
from helpers import refused, write_json
from sites import copy_lot, write_site

from parksight.site import editing
from parksight.site.passwords import source_with_password
from parksight.site.site_file import SiteFile
from parksight_core.errors import ParksightError
from parksight_core.lots import Lot

CAMERA = '[[camera]]\nsource = "rtsp://admin:s3cret@127.0.0.1:9/a"\nlot = "north/lot.json"\n'


def read(folder, text, **options):
    (folder / "site.toml").write_text(text)
    return SiteFile(folder / "site.toml", **options)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CAMERA + "timeout = 0", "camera 1's timeout should be greater than 0"),
        (CAMERA + "interval = true", "camera 1's interval should be a valid number"),
        (CAMERA + "hold = nan", "camera 1's hold"),
        (CAMERA + 'hold = "3"', "camera 1's hold"),
        (CAMERA + "hodl = 1", "camera 1 has no setting 'hodl'"),
        (CAMERA + 'fit = "strech"', "'stretch'"),
        (CAMERA + 'name = ".."', "camera 1's name"),
        (CAMERA + 'certificate = "abc"', "camera 1's certificate"),
        (CAMERA + 'timezone = "UTC"', "move 'timezone' above the first"),
        (CAMERA + CAMERA, "both named 'north'"),
        (CAMERA.replace("[[camera]]", "[camera]"), r"under its own \[\[camera\]\]"),
        (CAMERA + "[[limit]]\nminutes = 5", "limit 1 needs a kind or a zone"),
        (CAMERA + '[[limit]]\nkind = "a"\nminutes = -1', "limit 1's minutes"),
        ('timezone = "Prague"\n' + CAMERA, "'Prague' is not a time zone"),
        ("mqtt = 1\n" + CAMERA, "the site's mqtt"),
        ('[[camera]]\nsource = "a.mp4"', "camera 1 needs 'lot'$"),
        ("camera = [1]", "camera 1 should be"),
        ("camera = " + "[" * 5000, "site.toml"),
        (CAMERA + "lot\n", "line 4"),
    ],
)
def test_wrong_settings_are_refused_with_file_and_cause(tmp_path, text, cause):
    with pytest.raises(ParksightError, match=cause) as refusal:
        read(tmp_path, text)
    assert "site.toml" in str(refusal.value) and "s3cret" not in str(refusal.value)


def test_flags_and_the_page_get_the_same_checks(scene, tmp_path):
    cause = "timeout should be greater than 0"
    assert cause in refused("watch", scene.picture, "--lot", scene.lot, "--timeout", 0)
    assert cause in refused("serve", tmp_path, "--port", 0, "--timeout", 0)
    file = read(tmp_path, CAMERA)
    with pytest.raises(ParksightError, match=cause):
        editing.change_camera(file, "north", "rtsp://a:b@127.0.0.1:9/", {"timeout": 0})
    assert file.path.read_text() == CAMERA and not list(tmp_path.glob(".passwords/*"))


def test_paths_are_the_files_and_options_fill_only_what_it_leaves_out(tmp_path):
    text = 'history = "past.sqlite"\n[[camera]]\nsource = "clips"\nlot = "yard.json"\nhold = 10\n'
    settings = read(tmp_path, text, camera_defaults={"hold": 1, "timeout": 4}).settings
    camera = settings.cameras[0]
    assert (camera.name, camera.hold, camera.timeout) == ("yard", 10, 4)
    assert (camera.source, camera.folder) == (str(tmp_path / "clips"), tmp_path / "yard")
    assert settings.history == str(tmp_path / "past.sqlite")
    assert read(tmp_path, "history = false", defaults={"history": "h"}).settings.history is None


def test_a_lot_and_its_camera_are_named_by_one_rule(scene, tmp_path):
    lots = [copy_lot(scene, tmp_path / name) for name in ("north", "south")]
    file = write_site(tmp_path, {"lot": "north/lot.json"}, {"lot": "south/lot.json"})
    assert [camera.name for camera in SiteFile(file).settings.cameras] == ["north", "south"]
    assert [Lot.load(lot).name for lot in lots] == ["north", "south"]
    write_json(lots[1], {"name": "North"})
    assert "south/lot.json) are both named" in refused("watch --settings", file)


def test_a_wrong_or_half_written_edit_keeps_the_earlier_settings(tmp_path):
    file = read(tmp_path, CAMERA)
    file.path.write_text("")
    file.reload()
    file.path.write_text(CAMERA + "hold = -1")
    file.reload()
    file.reload()
    assert "hold" in file.fault and file.settings.cameras[0].hold == 3
    file.path.write_text(CAMERA + "hold = 7")
    file.reload()
    file.reload()
    assert not file.fault and file.settings.cameras[0].hold == 7


@pytest.mark.parametrize(
    ("typed", "used"),
    [
        ("rtsp://admin:s3cret/#@127.0.0.1:9/a", "rtsp://admin:s3cret%2F%23@127.0.0.1:9/a"),
        ("http://127.0.0.1:9/api.cgi?user=admin&password=s3cret@9&n=1", None),
    ],
)
def test_a_typed_password_goes_to_a_private_file(tmp_path, typed, used):
    file = read(tmp_path, "# Ours.\n")
    editing.add_camera(file, "../north", typed, {"hold": 5})
    camera = SiteFile(file.path).settings.camera("../north")
    assert source_with_password(camera) == (used or typed)
    assert camera.lot == tmp_path / "north/lot.json"
    assert "s3cret" not in file.path.read_text() and "# Ours." in file.path.read_text()
    assert stat.S_IMODE(camera.password_file.stat().st_mode) == 0o600

    editing.change_camera(file, "../north", "rtsp://admin@127.0.0.1:7/b", {"hold": None})
    moved = file.settings.cameras[0]
    assert (moved.password_file, moved.password_env, moved.hold) == (None, "", 3)
    assert not camera.password_file.exists()
    editing.remove_camera(file, "../north")
    assert SiteFile(file.path).settings.cameras == []


def test_a_camera_is_added_to_any_layout_of_the_file(tmp_path):
    limit = '[[limit]]\nkind = "bus"\nminutes = 0\n'
    for text in (CAMERA + limit, CAMERA.strip(), 'camera = [{lot = "north/lot.json"}]'):
        file = read(tmp_path, text.replace("\n", "\r\n"))
        editing.add_camera(file, "south", "usb:0", {})
        assert [camera.name for camera in file.settings.cameras] == ["north", "south"]
