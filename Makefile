# Each target sets up what it needs, in .venv and .cache. Only Python 3.11 or later is assumed.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
SPARK_PYTHON := .cache/spark/bin/python
MERMAID := .cache/package/dist/mermaid.min.js
SUITES ?= spark or ray or browser or s3 or slow

.PHONY: demo test test-suites test-all lint benchmark clean

demo: .venv/.installed
	$(BIN)/emberline submit examples/word_count.py "docs/*.md"

test: .venv/.installed-test
	$(BIN)/pytest -q

# Needs Java 17, Chromium, npm, and iproute2 with the right to make network namespaces.
test-suites: .venv/.installed-test-all .cache/spark/.installed $(MERMAID)
	EMBERLINE_TEST_SPARK_PYTHON=$(abspath $(SPARK_PYTHON)) EMBERLINE_TEST_MERMAID=$(abspath $(MERMAID)) \
		$(BIN)/pytest -q --durations 10 -m "$(SUITES)"

test-all: test test-suites

lint: .venv/.installed-lint .venv/.installed-test-all
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv/.installed-test .cache/spark/.installed
	$(BIN)/python benchmarks/compare.py --spark-python $(SPARK_PYTHON)

clean:
	rm -rf .venv .cache

.venv/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) --editable .
	$(BIN)/python -m compileall -q src
	touch $@

.venv/.installed-%: .venv/.installed
	$(INSTALL) --editable ".[$*]"
	touch $@

.cache/spark/.installed: constraints.txt
	$(PYTHON) -m venv .cache/spark
	$(SPARK_PYTHON) -m pip install --quiet --disable-pip-version-check --constraint constraints.txt pyspark numpy
	touch $@

$(MERMAID):
	mkdir -p .cache
	cd .cache && tar xzf "$$(npm pack --silent mermaid@11)" package/dist/mermaid.min.js
