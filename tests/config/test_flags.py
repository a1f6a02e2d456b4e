import pytest

from emberline.config.flags import UsageError, parse
from emberline.errors import SettingError


def test_flags_end_at_the_program():
    flags = ["--master", "local[3]", "--name=a b", "-c", "k=x=y", "--debug"]
    settings, words, *_ = parse([*flags, "app.py", "--master", "z"])
    assert settings == {
        "spark.master": "local[3]",
        "spark.app.name": "a b",
        "k": "x=y",
        "spark.emberline.debug": "true",
    }
    assert words == ["app.py", "--master", "z"]


def test_a_flag_beats_conf_which_beats_the_file(tmp_path):
    (tmp_path / "p").write_text("spark.master file\nspark.app.name file\nspark.x file")
    confs = ["--conf", "spark.master=conf", "--conf", "spark.app.name=conf"]
    settings, *_ = parse(["--master", "flag", *confs, "--properties-file", str(tmp_path / "p")])
    assert settings == {"spark.master": "flag", "spark.app.name": "conf", "spark.x": "file"}


def test_later_extra_files_win_and_only_the_main_one_replaces_the_defaults(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in {"main": "a main\nb main\nc main", "one": "b one\nc one", "two": "c two"}.items():
        (tmp_path / name).write_text(text)
    extra, main = ["--extra-properties-file", "one", "--extra-properties-file=two"], ["--properties-file", "main"]
    assert parse([*extra, *main]).settings == {"a": "main", "b": "one", "c": "two"}
    reads_defaults = [parse(flags).spark_defaults for flags in (extra, main, [*main, "--load-spark-defaults"])]
    assert reads_defaults == [True, False, True]


@pytest.mark.parametrize("form", ["file:{}", "file://{}", "file://localhost{}", "local:{}", "local://{}"])
def test_addresses_on_this_machine_are_paths(tmp_path, form):
    (tmp_path / "a b").touch()
    for spelled in ("a b", "a%20b"):
        assert parse(["--files", form.format(tmp_path / spelled)]).settings == {"spark.files": f"{tmp_path}/a b"}


def test_local_files_are_made_absolute(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.zip").touch()
    assert parse(["--archives", "a.zip#env,s3://b/c.zip"])[0] == {
        "spark.archives": f"{tmp_path}/a.zip#env,s3://b/c.zip"
    }


def test_jvm_flags_are_passed_over_with_a_note(capsys):
    assert parse(["--driver-memory", "4g", "--supervise", "app.py"])[:2] == ({}, ["app.py"])
    assert "ignoring --driver-memory" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["--mastr", "local"], "Did you mean --master"),
        (["--kill", "driver-1"], "--kill is for a driver in a Spark cluster"),
        (["--master"], "--master needs a value"),
        (["--conf", "novalue"], "KEY=VALUE"),
        (["--py-files", "nowhere.zip"], "nowhere.zip does not exist"),
        (["--properties-file", "nowhere.conf"], "cannot read the properties file nowhere.conf"),
    ],
)
def test_mistakes_are_named(arguments, complaint):
    with pytest.raises((UsageError, SettingError), match=complaint):
        parse(arguments)
