PYTHON ?= python3
PIP = -m pip install --quiet --constraint constraints.txt $(PIP_FLAGS)

.PHONY: demo test llama-cpp lint dist wheel bench gpu gpu-prepare gpu-tests gpu-solver gpu-evaluate gpu-study gpu-adapt

demo: .venv/core.ready
	.venv/bin/fewtok demo

test: .venv/dev.ready .venv-tokenizers1/ready
	OMP_NUM_THREADS=1 .venv/bin/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile

# Without it, the tests that run llama.cpp are skipped.
llama-cpp: .llama-cpp/ready

lint: .venv/dev.ready
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy

# The wheel is built from the sdist, which shows that the sdist is whole.
dist: .venv-build/ready
	rm -rf dist
	.venv-build/bin/python -m build
	.venv-build/bin/twine check --strict dist/*

wheel: dist
	PYTHON='$(PYTHON)' .ci/wheel

# Modules of benchmarks/, as in: make bench BENCH='shards curate_speed'
BENCH = train encode

bench: .venv/bench.ready
	for name in $(BENCH); do .venv/bin/python -m benchmarks.$$name || exit; done

# These install nothing, so that they run without a network: docs/gpu.md says what PYTHON needs.
# With REHEARSE=1 they are small, and run on a CPU.
GPU_PYTHON = PYTHONPATH=src$${PYTHONPATH:+:$$PYTHONPATH} $(PYTHON)
GPU_RESULTS = build/$(if $(REHEARSE),rehearsal,gpu)
STUDY = $(GPU_PYTHON) -m experiments.equal_compute --plan $(if $(REHEARSE),rehearsal,gpu)
GPU_TESTS = tests/learn/test_train_step.py tests/training/convex/test_devices.py tests/training/convex/test_tensors.py
GPU_TESTS += tests/learn/test_adapt.py
ADAPT_MODEL = HuggingFaceTB/SmolLM2-135M-Instruct
ADAPT_SIZE = $(if $(REHEARSE),--corpus ru --add 100 --train-tokens 512 --test-bytes 800,--add 4000 --minutes 2)
STUDY_SHAPE = --preset d8 --depth 4 --width 256 --context 1024 --batch-bytes 65536 --pass-bytes 524288
STUDY_MODELS = $(foreach size,8192 32768,-t build/equal-compute/tokenizers/english-$(size)-bpe) -t word-pooled

gpu: gpu-prepare gpu-tests gpu-solver gpu-evaluate gpu-study gpu-adapt

gpu-prepare:
	mkdir -p $(GPU_RESULTS)
	$(STUDY) prepare

gpu-tests gpu-solver gpu-evaluate gpu-study: gpu-prepare
gpu-tests gpu-solver gpu-evaluate gpu-study gpu-adapt: SHELL = bash -o pipefail

gpu-tests:
	$(if $(REHEARSE),,$(GPU_PYTHON) -c 'import sys, torch; torch.cuda.is_available() or sys.exit("PyTorch finds no GPU")')
	$(GPU_PYTHON) -m pytest $(if $(REHEARSE),,-m cuda) $(GPU_TESTS) | tee $(GPU_RESULTS)/tests.txt

gpu-solver:
	$(GPU_PYTHON) -m benchmarks.device $(if $(REHEARSE),LICENSE --vocab-size 400,english multilingual) | tee $(GPU_RESULTS)/solver.md

gpu-evaluate:
	$(GPU_PYTHON) -m benchmarks.learning_throughput $(if $(REHEARSE),--steps 2,$(STUDY_SHAPE) $(STUDY_MODELS)) | tee $(GPU_RESULTS)/evaluate.md

gpu-study:
	for stage in rates search test scale; do $(STUDY) $$stage --minutes 9.5 || exit; done
	$(STUDY) tables | tee $(GPU_RESULTS)/study.md

gpu-adapt:
	mkdir -p $(GPU_RESULTS)
	$(GPU_PYTHON) -m experiments.adapt ../shared/data --model $(ADAPT_MODEL) --device $(if $(REHEARSE),cpu,cuda) $(ADAPT_SIZE) | tee $(GPU_RESULTS)/adapt.md

.venv/bin/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("fewtok needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/core.ready: pyproject.toml constraints.txt | .venv/bin/python
	.venv/bin/python $(PIP) --editable .
	@touch $@

.venv/%.ready: pyproject.toml constraints.txt | .venv/bin/python
	.venv/bin/python $(PIP) --editable '.[$*]'
	@.venv/bin/python -m compileall -q src  # as a wheel's install would
	@touch $@

# transformers needs tokenizers 0.23, so the tests reach 1.0 in an environment of its own.
.venv-tokenizers1/ready:
	$(PYTHON) -m venv .venv-tokenizers1
	.venv-tokenizers1/bin/python $(PIP) 'tokenizers>=1,<2'
	@touch $@

.llama-cpp/ready:
	micromamba create --yes --quiet --prefix '$(CURDIR)/.llama-cpp' --override-channels -c conda-forge 'llama.cpp=9222=cpu*'
	@touch $@

.venv-build/ready:
	$(PYTHON) -m venv .venv-build
	.venv-build/bin/python $(PIP) build twine
	@touch $@
