"""The stand-in refuses what the hardware would, or else passing through it would mean little."""

import ctypes
import os
import signal
import unittest
from collections.abc import Callable
from ctypes import byref, c_size_t, c_void_p

from program import BUILD_DIR
from rocm_case import main

SUCCESS, NOT_READY = 0, 600
HOST_TO_DEVICE, DEVICE_TO_HOST = 1, 2
FLOAT32 = 1


class ConvertParams(ctypes.Structure):
    _fields_ = [("source", c_void_p), ("target", c_void_p)] + [
        (name, ctypes.c_uint32)
        for name in ["source_dtype", "target_dtype", "columns", "stride", "first_row", "period"]
    ]


class StandIn(unittest.TestCase):
    def setUp(self) -> None:
        self.hip = ctypes.CDLL(str(BUILD_DIR / "stand_in/libamdhip64.so"))
        self.image = (BUILD_DIR / "gfx942/common.hsaco").read_bytes()
        self.stream = self.make("hipStreamCreateWithFlags", 1)
        module = self.make("hipModuleLoadData", self.image)
        self.kernel = self.make("hipModuleGetFunction", module, b"convert_rows")
        self.device = self.make("hipMalloc", c_size_t(256))
        self.pinned = self.make("hipHostMalloc", c_size_t(512), 0)

    def make(self, function: str, *arguments: object) -> c_void_p:
        handle = c_void_p()
        self.assertEqual(getattr(self.hip, function)(byref(handle), *arguments), SUCCESS)
        return handle

    def convert(self, target: c_void_p, columns: int = 64, **changes: int) -> int:
        """Launches a copy of floats from the pinned memory."""
        size = {"x": 1, "y": 1, "threads": 256, "lds": 0} | changes
        params = ConvertParams(self.pinned, target, FLOAT32, FLOAT32, columns)
        grid = (size["x"], size["y"], 1, size["threads"], 1, 1, size["lds"])
        arguments = byref(c_void_p(ctypes.addressof(params)))
        return self.hip.hipModuleLaunchKernel(self.kernel, *grid, self.stream, arguments, None)

    def assert_faults(self, action: Callable[[], object]) -> None:
        if (child := os.fork()) == 0:
            action()
            os._exit(0)
        self.assertEqual(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), -signal.SIGSEGV)

    def test_work_runs_only_once_it_is_waited_for(self) -> None:
        values = (ctypes.c_float * 128).from_address(self.pinned.value)
        values[:] = [*range(64), *[0] * 64]
        back = c_void_p(self.pinned.value + 256)
        self.assertEqual(self.convert(self.device), SUCCESS)
        self.hip.hipMemcpyAsync(back, self.device, c_size_t(256), DEVICE_TO_HOST, self.stream)
        event = self.make("hipEventCreateWithFlags", 0)
        self.hip.hipEventRecord(event, self.stream)
        self.assertEqual((self.hip.hipEventQuery(event), values[127]), (NOT_READY, 0))
        self.assertEqual((self.hip.hipEventQuery(event), values[64:]), (SUCCESS, values[:64]))

    def test_an_event_is_not_recorded_again_before_it_is_reached(self) -> None:
        event = self.make("hipEventCreateWithFlags", 0)
        self.assertEqual(self.hip.hipEventRecord(event, self.stream), SUCCESS)
        self.assertNotEqual(self.hip.hipEventRecord(event, self.stream), SUCCESS)
        self.assertEqual(self.hip.hipEventSynchronize(event), SUCCESS)
        self.assertEqual(self.hip.hipEventRecord(event, self.stream), SUCCESS)

    def test_launches_beyond_the_limits_are_refused(self) -> None:
        for change in [{"threads": 320}, {"lds": 65537}, {"x": 0}, {"x": 1 << 24}, {"y": 1 << 16}]:
            with self.subTest(change):
                self.assertNotEqual(self.convert(self.device, **change), SUCCESS)

    def test_device_and_host_memory_are_apart(self) -> None:
        self.assert_faults(lambda: ctypes.string_at(self.device, 1))
        pageable = ctypes.create_string_buffer(256)
        self.assertNotEqual(self.convert(ctypes.cast(pageable, c_void_p)), SUCCESS)
        backwards = (self.pinned, self.device, c_size_t(256), HOST_TO_DEVICE, self.stream)
        self.assertNotEqual(self.hip.hipMemcpyAsync(*backwards), SUCCESS)

    def test_a_kernel_that_overruns_faults(self) -> None:
        self.assert_faults(
            lambda: (self.convert(self.device, 65), self.hip.hipStreamSynchronize(self.stream))
        )

    def test_a_wait_spoils_a_capture(self) -> None:
        self.assertEqual(self.hip.hipStreamBeginCapture(self.stream, 0), SUCCESS)
        self.assertNotEqual(self.hip.hipStreamSynchronize(self.stream), SUCCESS)
        self.assertNotEqual(self.hip.hipStreamEndCapture(self.stream, byref(c_void_p())), SUCCESS)

    def test_code_for_another_gpu_is_refused(self) -> None:
        gfx90a = self.image[:48] + b"\x3f" + self.image[49:]
        self.assertNotEqual(self.hip.hipModuleLoadData(byref(c_void_p()), gfx90a), SUCCESS)


if __name__ == "__main__":
    main()
