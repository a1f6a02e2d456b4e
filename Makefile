# Each target sets up what it needs, in .venv and .cache. Only Python 3.11 or later is assumed.
PYTHON ?= python3
BIN := .venv/bin
UV := .cache/uv/bin/uv
INSTALL := $(UV) pip install --quiet --compile-bytecode
PINNED := --constraint constraints.txt
SPARK_PYTHON := .cache/spark/bin/python
SQL_PYTHON := .cache/sql/bin/python
MERMAID := .cache/package/dist/mermaid.min.js
AZURITE := .cache/azurite/node_modules/.bin/azurite-blob
SUITES ?= spark or ray or browser or s3 or cloud or slow

# More workers than cores, since most tests wait for other processes. A file's tests share a cluster or a Spark, so
# they stay on one worker.
WORKERS ?= 4
PYTEST := -m pytest -q --numprocesses $(WORKERS) --dist loadfile

# Beside the conformance cases: what depends most on the version of Python, and on the versions of libraries.
test-newest: PART := api cli cluster/test_starting.py compiler executor frontend fusion rdd records shuffle
test-oldest: PART := api cli cluster/test_starting.py events filesystems formats records shuffle ui

.PHONY: demo test test-suites test-hdfs test-sql test-newest test-oldest test-all lint benchmark benchmark-sql sql-wheel clean

demo: .venv/.installed
	$(BIN)/emberline submit examples/word_count.py "docs/*.md"

test: .venv/.installed-test
	$(BIN)/python $(PYTEST)

# Needs Java 17, Chromium, npm, and iproute2 with the right to make network namespaces.
test-suites: .venv/.installed-test-all .cache/spark/.installed $(MERMAID) $(AZURITE)
	EMBERLINE_TEST_SPARK_PYTHON=$(abspath $(SPARK_PYTHON)) EMBERLINE_TEST_MERMAID=$(abspath $(MERMAID)) \
		EMBERLINE_TEST_AZURITE=$(abspath $(AZURITE)) $(BIN)/python $(PYTEST) --durations 15 -m "$(SUITES)"

# Needs Java 17, Debian's package lists, and iproute2 with the right to make namespaces.
test-hdfs: .venv/.installed-test-all .cache/hdfs/.installed
	tests/hdfs/with-hdfs.sh .cache/hdfs $(BIN)/python -m pytest -q -m hdfs tests/hdfs

# Needs Java 17 for the real Spark that it compares with, and root, to act as another user.
test-sql: sql-wheel .cache/spark/.installed
	EMBERLINE_TEST_SPARK_PYTHON=$(abspath $(SPARK_PYTHON)) $(SQL_PYTHON) $(PYTEST) -p no:cacheprovider tests/sql

# Need micromamba.
test-newest test-oldest: test-%: .cache/%/.installed
	.cache/$*/bin/emberline submit tests/conformance/run_cases.py
	.cache/$*/bin/python $(PYTEST) -p no:cacheprovider $(addprefix tests/,$(PART))

test-all: test test-suites test-hdfs test-sql test-newest test-oldest

lint: .venv/.installed-lint .venv/.installed-test-all
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv/.installed-bench .cache/spark/.installed
	$(BIN)/python benchmarks/compare.py --spark-python $(SPARK_PYTHON)

benchmark-sql: sql-wheel .cache/spark/.installed
	$(SQL_PYTHON) benchmarks/dataframes.py --spark-python $(SPARK_PYTHON) --page docs/dataframes.md

clean:
	rm -rf .venv .cache

$(UV):
	$(PYTHON) -m venv .cache/uv
	.cache/uv/bin/python -m pip install --quiet --disable-pip-version-check $(PINNED) uv

.venv/.installed: pyproject.toml constraints.txt | $(UV)
	$(PYTHON) -m venv .venv
	$(INSTALL) --python .venv $(PINNED) --editable .
	$(BIN)/python -m compileall -q src
	touch $@

.venv/.installed-%: .venv/.installed
	$(INSTALL) --python .venv $(PINNED) --editable ".[$*]"
	touch $@

.cache/spark/.installed: constraints.txt | $(UV)
	$(PYTHON) -m venv --without-pip .cache/spark
	$(INSTALL) --python $(SPARK_PYTHON) $(PINNED) pyspark numpy
	touch $@

# The extra brings a `pyspark` package, so it is kept out of .venv. Emberline is installed anew each time, as a wheel.
sql-wheel: | $(UV)
	test -x $(SQL_PYTHON) || $(PYTHON) -m venv --without-pip .cache/sql
	$(INSTALL) --python $(SQL_PYTHON) $(PINNED) --reinstall-package emberline ".[s3,sql,test]" "moto[s3]" flask flask-cors

CONDA_PYTHON = micromamba create --yes --quiet --prefix $(abspath $(@D)) --override-channels --channel conda-forge python

.cache/newest/.installed: pyproject.toml constraints.txt | $(UV)
	$(CONDA_PYTHON)=3.14
	$(INSTALL) --python $(@D)/bin/python $(PINNED) --editable ".[test]"
	touch $@

# The test tools have no lower bounds, so they are pinned. Nothing that is already there is upgraded for them.
.cache/oldest/.installed: pyproject.toml constraints.txt | $(UV)
	$(CONDA_PYTHON)=3.11
	$(INSTALL) --python $(@D)/bin/python --resolution lowest-direct --editable ".[numpy,s3]"
	$(INSTALL) --python $(@D)/bin/python $(PINNED) grimp httpx pytest pytest-timeout pytest-xdist
	touch $@

.cache/hdfs/.installed: tests/hdfs/install.sh | $(UV)
	tests/hdfs/install.sh $(@D) $(UV)
	touch $@

$(AZURITE):
	npm install --silent --prefix .cache/azurite --no-package-lock --no-audit --no-fund --ignore-scripts azurite@3.35.0

$(MERMAID):
	mkdir -p .cache
	cd .cache && tar xzf "$$(npm pack --silent mermaid@11)" package/dist/mermaid.min.js
