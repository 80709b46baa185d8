"""Code that Python runs without a call sees a traced function's arrays as it sees those of the plain one."""

import cProfile
import gc
import inspect
import signal
import sys
import threading
import weakref

import numpy as np
import pytest

import fusewise as fw

X = np.linspace(1, 2, 4096)


class Finalized:
    def __init__(self, callback):
        self.callback = callback

    def __del__(self):
        self.callback()


def suspend_with_cleanup(callback):
    try:
        yield
    finally:
        callback()


def create_started_generator(callback):
    generator = suspend_with_cleanup(callback)
    next(generator)
    return generator


def create_weakly_referenced(callback):
    array = np.zeros(1)
    weakref.finalize(array, callback)
    return array


def release_by_rebinding(x, state, owners):
    owner = owners.pop()
    state.result = x * 2
    owner = None
    return owner


def release_by_deletion(x, state, owners):
    owner = [owners.pop()]
    state.result = x * 2
    del owner


def release_by_return(x, state, owners):
    def store_result(owner):
        state.result = x * 2

    store_result(owners.pop())


def release_temporary(x, state, owners):
    state.result = x * 2
    owners.pop()


def release_item(x, state, owners):
    state.result = x * 2
    owners[0] = None


def release_attribute(x, state, owners):
    state.owner = owners.pop()
    state.result = x * 2
    state.owner = None


class State:
    result = None


@pytest.mark.parametrize("create_owner", [Finalized, create_started_generator, create_weakly_referenced])
@pytest.mark.parametrize(
    "function",
    [
        release_by_rebinding,
        release_by_deletion,
        release_by_return,
        release_temporary,
        release_item,
        release_attribute,
    ],
)
def test_a_finalizer_reads_computed_elements_and_cannot_change_an_operand(function, create_owner):
    x, state, totals = X.copy(), State(), []

    def read_then_overwrite():
        totals.append(state.result.sum())
        x[:] = 0

    fw.jit(function)(x, state, [create_owner(read_then_overwrite)])
    assert totals == [(X * 2).sum()]
    assert (state.result == X * 2).all()


def test_the_cyclic_collector_waits_for_the_trace():
    def allocate_while_pending(x, owners):
        result = x * 2
        owners.pop()
        with np.errstate(all="ignore"):
            return result + 1, [[[] for _ in range(60)] for _ in range(60)]

    x = X.copy()
    owners = [Finalized(lambda: x.fill(0))]
    owners[0].cycle = owners[0]
    thresholds = gc.get_threshold()
    gc.set_threshold(1, 1, 1)
    try:
        result, _ = fw.jit(allocate_while_pending)(x, owners)
    finally:
        gc.set_threshold(*thresholds)
    assert (result == X * 2 + 1).all()
    assert gc.isenabled()


def test_a_disabled_collector_stays_disabled():
    gc.disable()
    try:
        assert fw.jit(lambda x: (x * 2, gc.isenabled()))(X)[1] is False
        assert not gc.isenabled()
    finally:
        gc.enable()


def store_repeatedly(x, state):
    while len(state.minimums) < 20:
        state.result = x + 1
        with np.errstate(all="ignore"):
            state.shapes = [np.shape(x) for _ in range(20)]


def test_a_signal_handler_reads_computed_elements():
    state = State()
    state.result, state.minimums = X + 1, []
    previous = signal.signal(signal.SIGVTALRM, lambda *_: state.minimums.append(state.result.min()))
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.001, 0.001)
    try:
        fw.jit(store_repeatedly)(X, state)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)
    assert set(state.minimums) == {2.0}


def chain_operations(x):
    first = np.asarray(x) + 1
    second = np.cbrt(first)
    return {"result": second * 2}


@pytest.mark.parametrize(
    ("install", "get_installed"), [(sys.settrace, sys.gettrace), (sys.setprofile, sys.getprofile)]
)
def test_a_trace_function_reads_computed_elements(install, get_installed):
    minimums = []

    def read_variables(frame, event, argument):
        while frame and frame.f_code.co_name != "chain_operations":
            frame = frame.f_back
        if frame and isinstance(first := frame.f_locals.get("first"), np.ndarray):
            minimums.append(first.min())
        return read_variables

    jitted, previous = fw.jit(chain_operations), get_installed()
    jitted(X.astype(np.float32))
    install(read_variables)
    try:
        result = jitted(X)["result"]
    finally:
        install(previous)
    assert set(minimums) == {2.0}
    np.testing.assert_allclose(result, chain_operations(X)["result"], rtol=1e-14)


def test_a_profiler_does_not_split_a_kernel():
    with cProfile.Profile():
        report = fw.jit(chain_operations).explain(X)
    assert report.kernels == 1


def test_another_thread_may_overwrite_an_operand_once_it_is_told_to():
    def double_then_release(x, state):
        result = x * 2
        state.is_released = True
        for _ in range(4):
            state.work = max(range(200_000))
        return result

    def overwrite_when_released():
        while not state.is_released:
            pass
        x[:] = 0

    x, state = X.copy(), State()
    state.is_released = False
    thread = threading.Thread(target=overwrite_when_released)
    thread.start()
    result = fw.jit(double_then_release)(x, state)
    thread.join()
    assert (result == X * 2).all()


def get_caller_variable(name):
    return inspect.currentframe().f_back.f_locals[name]


def read_through_helper(x, name):
    shifted = x + 1
    doubled = shifted * 2
    return doubled + get_caller_variable(name)


def read_through_argument(x, name, get_variable):
    shifted = x + 1
    doubled = shifted * 2
    return doubled + get_variable(name)


def test_a_callee_reads_its_callers_variable():
    assert (fw.jit(read_through_helper)(X, "shifted") == read_through_helper(X, "shifted")).all()


def test_a_variable_that_was_not_stored_is_an_error():
    with pytest.raises(fw.UnsupportedError, match="caller's frame"):
        fw.jit(read_through_argument)(X, "shifted", get_caller_variable)
