import re
import zipfile

import pytest

from emberline.config.catalog import all_settings, check_settings, likely_meant
from emberline.config.manual import page
from emberline.config.setting import Settings
from emberline.errors import SettingError

CONSTANT = r"(?s)\x01\x00.(spark(?:\.\w+)+)(?![\w.])"  # a string in a class file: tag, length, text


def test_a_bad_value_is_refused_by_name():
    with pytest.raises(SettingError, match=r"spark\.speculation cannot be 'yes'"):
        check_settings(Settings({"spark.speculation": "yes"}))


@pytest.mark.parametrize(
    "typed", ["spark.executor.memroy", "spark.executors.memory", "Spark.Executor.Memory", "sprak.executor.memry"]
)
def test_a_slip_is_pointed_out(typed, caplog):
    check_settings(Settings({typed: "1g"}))
    assert caplog.messages == [f"{typed} is not a setting, so it has no effect. Did you mean spark.executor.memory?"]


def test_any_unknown_key_of_our_own_is_pointed_out(caplog):
    check_settings(Settings({"spark.emberline.warpDrive": "on"}))
    assert "spark.emberline.warpDrive is not a setting" in caplog.text


def test_other_keys_pass_quietly(caplog):
    keys = ["spark.sql.shuffle.partitions", "spark.driver.memory", "spark.jars", "spark.executorEnv.HOME", "my.key"]
    check_settings(Settings(dict.fromkeys(keys, "1")))
    assert not caplog.messages


@pytest.mark.spark
def test_no_key_of_real_spark_is_taken_for_a_slip(spark_home):
    real = set()
    for part in ("core", "catalyst", "yarn", "kubernetes"):
        for jar in map(zipfile.ZipFile, (spark_home / "jars").glob(f"spark-{part}_*.jar")):
            for name in jar.namelist():
                if "/config/" in name or "/Config" in name or "SQLConf" in name:
                    real.update(re.findall(CONSTANT, jar.read(name).decode("latin1")))
    assert len(real) > 500
    known = all_settings()
    assert [key for key in sorted(real - known.keys()) if likely_meant(key, known)] == []


def test_the_manual_is_current(pytestconfig):
    written = (pytestconfig.rootpath / "docs/settings.md").read_text()
    assert written == page(), "Run: python -m emberline.config.manual > docs/settings.md"
    assert all(written.count(f"\n| `{key}` |") == 1 for key in all_settings())
