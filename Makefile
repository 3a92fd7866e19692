# Each target installs what it needs. The work is in CMake, tests/, bench/ and tools/.
VENV := build/venv
PYTHON := $(VENV)/bin/python
JOBS ?= $(shell nproc)
# Two for the clusters' tests, which mostly wait, and two for the rest.
TEST_JOBS ?= 4
FUZZ_SECONDS ?= 600
PREFIX ?= /usr/local

.PHONY: build install deb wheel try-wheel test demo lint format soak kueue sanitize mutants bench bench-scale \
        bench-recovery bench-loops bench-data bench-kubernetes bench-serve \
        bench-quality bench-stream fuzz manifests clean configure build-library build-tests python

build: configure
	cmake --build --preset release -j $(JOBS) --target shoal

install: build-library
	cmake --install build/release --prefix $(PREFIX)

deb: build-library
	@tools/install.sh deb
	cpack --config build/release/CPackConfig.cmake
	rm -r build/dist/_CPack_Packages

wheel:
	@tools/install.sh build wheel
	CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) tools/wheel.sh

try-wheel: wheel python
	tools/install.sh roots
	$(PYTHON) -m pytest --soak tests/python/test_bare_roots.py

test: build-tests python
	ctest --test-dir build/release -j $(TEST_JOBS) --output-on-failure
	$(PYTHON) -m pytest -n $(TEST_JOBS) --dist loadgroup --no-loadscope-reorder

demo: build
	python3 -m tools.demo

lint: python build
	tools/install.sh lint
	git ls-files '*.cc' '*.h' | xargs clang-format-16 --dry-run --Werror
	$(PYTHON) tools/check_layers.py
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/ruff check
	$(PYTHON) -m mypy
	$(PYTHON) tools/tidy.py build/release

format: python
	tools/install.sh lint
	git ls-files -co --exclude-standard '*.cc' '*.h' | xargs clang-format-16 -i
	$(VENV)/bin/ruff format

soak: build-tests python
	seq 0 5000 95000 | xargs -P $(JOBS) -I FIRST build/release/shoal_sim --first FIRST --seeds 5000
	$(PYTHON) -m pytest -n $(JOBS) tests/e2e/elasticity/test_chaos.py --chaos-runs 50
	$(PYTHON) -m pytest -n $(JOBS) tests/e2e/streams --chaos-runs 50 -k 'exactly_once or same_bits'
	$(PYTHON) -m pytest -n 2 --dist loadgroup --soak --outage-seconds 300 -k 'lost_nodes or an_outage' \
	  tests/nodes tests/e2e/data/test_s3_trouble.py

kueue: build python
	$(PYTHON) -m pytest --soak tests/nodes/test_kueue.py

sanitize: build-tests python
	tools/sanitize.sh $(JOBS)

fuzz: configure python
	tools/install.sh fuzz
	tools/fuzz.sh $(JOBS) $(FUZZ_SECONDS)

mutants: configure
	python3 tools/mutants.py

bench: build-tests python
	PYTHONPATH=python $(PYTHON) -m bench.throughput
	PYTHONPATH=python $(PYTHON) -m bench.torch_model

bench-quality: build-tests python
	cmake --build --preset release -j $(JOBS) --target shoal_paced_worker
	$(PYTHON) -m pip install --quiet --disable-pip-version-check -r bench/requirements.txt
	$(PYTHON) -m bench.quality
	$(PYTHON) -m bench.defaults
	$(PYTHON) -m bench.recommenders

bench-scale: build python
	cmake --build --preset release -j $(JOBS) --target shoal_stand_ins
	$(PYTHON) -m bench.scale

bench-serve: build-tests python
	tools/install.sh bench
	$(PYTHON) -m bench.serve
	PYTHONPATH=python $(PYTHON) -m bench.rank
	PYTHONPATH=python $(PYTHON) -m bench.retrieve

bench-stream: build python
	$(PYTHON) -m bench.stream

bench-recovery: build python
	$(PYTHON) -m bench.recovery
	$(PYTHON) -m bench.copies
	$(PYTHON) -m bench.epochs

bench-loops: configure
	cmake --build --preset release -j $(JOBS) --target shoal_bench
	build/release/shoal_bench --benchmark_filter=-ReadEpoch

bench-data: build python
	cmake --build --preset release -j $(JOBS) --target shoal_bench
	$(PYTHON) -m bench.data

bench-kubernetes: build python
	$(PYTHON) -m bench.kubernetes

manifests: configure python
	$(PYTHON) -m tools.crd > deploy/helm/shoal/files/crd.yaml
	deploy/render.sh > build/shoal.yaml && mv build/shoal.yaml deploy/shoal.yaml

clean:
	rm -rf build python/shoal/_native.*.so

configure:
	@tools/install.sh build
	@tools/fetch_arrow.sh
	@test -f build/release/build.ninja || cmake --preset release

build-library: configure
	cmake --build --preset release -j $(JOBS) --target shoal shoal_shared

# pip works while the binary compiles. The Python extension needs both.
build-tests: configure
	$(MAKE) --no-print-directory -j 2 build python
	cmake --build --preset release -j $(JOBS)

python: $(VENV)/installed

$(VENV)/installed: tools/requirements.txt tools/packages.txt
	tools/install.sh test deb
	python3 -m venv $$(realpath -m $(VENV))
	$(PYTHON) -m pip install --quiet --disable-pip-version-check --no-compile -r $<
	touch $@
