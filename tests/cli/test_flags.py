import pytest

from emberline.cli.flags import UsageError, parse, read_properties


def test_flags_end_at_the_program():
    settings, words = parse(["--master", "local[3]", "--name=a b", "-c", "k=x=y", "--debug", "app.py", "--master", "z"])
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
    settings, _ = parse(["--master", "flag", *confs, "--properties-file", str(tmp_path / "p")])
    assert settings == {"spark.master": "flag", "spark.app.name": "conf", "spark.x": "file"}


def test_properties_files_follow_java(tmp_path):
    lines = ["# a=1 \\", " ! b", "", "a 1 ", "b=x y", "c : k=v", "d\tone,\\", "   two", r"e\ f=\u00e9\\", "g"]
    (tmp_path / "p").write_text("\r\n".join(lines))
    assert read_properties(tmp_path / "p") == {"a": "1", "b": "x y", "c": "k=v", "d": "one,two", "e f": "é\\", "g": ""}


def test_local_files_are_made_absolute(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.zip").touch()
    assert parse(["--archives", "a.zip#env,s3://b/c.zip"])[0] == {
        "spark.archives": f"{tmp_path}/a.zip#env,s3://b/c.zip"
    }


def test_jvm_flags_are_passed_over_with_a_note(capsys):
    assert parse(["--driver-memory", "4g", "--supervise", "app.py"]) == ({}, ["app.py"])
    assert "ignoring --driver-memory" in capsys.readouterr().err


def test_verbose_hides_secrets(capsys):
    parse(["-v", "--name", "n", "--conf", "spark.hadoop.fs.s3a.secret.key=hunter2"])
    assert capsys.readouterr().err == "spark.app.name=n\nspark.hadoop.fs.s3a.secret.key=(redacted)\n"


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["--mastr", "local"], "Did you mean --master"),
        (["--master"], "--master needs a value"),
        (["--conf", "novalue"], "KEY=VALUE"),
        (["--py-files", "nowhere.zip"], "nowhere.zip does not exist"),
        (["--properties-file", "nowhere.conf"], "cannot read the properties file nowhere.conf"),
    ],
)
def test_mistakes_are_named(arguments, complaint):
    with pytest.raises(UsageError, match=complaint):
        parse(arguments)
