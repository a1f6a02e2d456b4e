"""These tests need the `sql` extra, so they have an environment of their own: `make test-sql`."""

import pytest

from emberline.compat import install_as_pyspark
from emberline.sql import SparkSession

install_as_pyspark()


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    warehouse = tmp_path_factory.mktemp("warehouse")
    with SparkSession.builder.master("local[2]").config("spark.sql.warehouse.dir", warehouse).getOrCreate() as session:
        yield session


@pytest.fixture(scope="module")
def sc(spark):
    return spark.sparkContext
