// The thread's last error, and errors' names and texts as the CUDA 13 runtime gives them.
#include <utility>

#include "runtime/context.hpp"

namespace {

struct Description {
  cudaError_t code;
  const char* name;
  const char* text;
};

#define GNOMON_SIM_ERROR(code, text) \
  Description { code, #code, text }
constexpr std::array descriptions{
    GNOMON_SIM_ERROR(cudaSuccess, "no error"),
    GNOMON_SIM_ERROR(cudaErrorInvalidValue, "invalid argument"),
    GNOMON_SIM_ERROR(cudaErrorMemoryAllocation, "out of memory"),
    GNOMON_SIM_ERROR(cudaErrorInitializationError, "initialization error"),
    GNOMON_SIM_ERROR(cudaErrorCudartUnloading, "driver shutting down"),
    GNOMON_SIM_ERROR(cudaErrorInvalidConfiguration, "invalid configuration argument"),
    GNOMON_SIM_ERROR(cudaErrorInvalidPitchValue, "invalid pitch argument"),
    GNOMON_SIM_ERROR(cudaErrorInvalidSymbol, "invalid device symbol"),
    GNOMON_SIM_ERROR(cudaErrorInvalidMemcpyDirection, "invalid copy direction for memcpy"),
    GNOMON_SIM_ERROR(cudaErrorStubLibrary, "CUDA driver is a stub library"),
    GNOMON_SIM_ERROR(cudaErrorInsufficientDriver,
                     "CUDA driver version is insufficient for CUDA runtime version"),
    GNOMON_SIM_ERROR(cudaErrorDevicesUnavailable,
                     "CUDA-capable device(s) is/are busy or unavailable"),
    GNOMON_SIM_ERROR(cudaErrorMissingConfiguration, "__global__ function call is not configured"),
    GNOMON_SIM_ERROR(cudaErrorInvalidDeviceFunction, "invalid device function"),
    GNOMON_SIM_ERROR(cudaErrorNoDevice, "no CUDA-capable device is detected"),
    GNOMON_SIM_ERROR(cudaErrorInvalidDevice, "invalid device ordinal"),
    GNOMON_SIM_ERROR(cudaErrorNoKernelImageForDevice,
                     "no kernel image is available for execution on the device"),
    GNOMON_SIM_ERROR(cudaErrorECCUncorrectable, "uncorrectable ECC error encountered"),
    GNOMON_SIM_ERROR(cudaErrorPeerAccessUnsupported,
                     "peer access is not supported between these two devices"),
    GNOMON_SIM_ERROR(cudaErrorContained,
                     "Invalid access of peer GPU memory over nvlink or a hardware error"),
    GNOMON_SIM_ERROR(cudaErrorInvalidResourceHandle, "invalid resource handle"),
    GNOMON_SIM_ERROR(cudaErrorIllegalState,
                     "the operation cannot be performed in the present state"),
    GNOMON_SIM_ERROR(cudaErrorNotReady, "device not ready"),
    GNOMON_SIM_ERROR(cudaErrorIllegalAddress, "an illegal memory access was encountered"),
    GNOMON_SIM_ERROR(cudaErrorLaunchOutOfResources, "too many resources requested for launch"),
    GNOMON_SIM_ERROR(cudaErrorLaunchTimeout, "the launch timed out and was terminated"),
    GNOMON_SIM_ERROR(cudaErrorPeerAccessAlreadyEnabled, "peer access is already enabled"),
    GNOMON_SIM_ERROR(cudaErrorPeerAccessNotEnabled, "peer access has not been enabled"),
    GNOMON_SIM_ERROR(cudaErrorAssert, "device-side assert triggered"),
    GNOMON_SIM_ERROR(cudaErrorHostMemoryAlreadyRegistered,
                     "part or all of the requested memory range is already mapped"),
    GNOMON_SIM_ERROR(cudaErrorHostMemoryNotRegistered,
                     "pointer does not correspond to a registered memory region"),
    GNOMON_SIM_ERROR(cudaErrorHardwareStackError, "hardware stack error"),
    GNOMON_SIM_ERROR(cudaErrorIllegalInstruction, "an illegal instruction was encountered"),
    GNOMON_SIM_ERROR(cudaErrorMisalignedAddress, "misaligned address"),
    GNOMON_SIM_ERROR(cudaErrorInvalidAddressSpace,
                     "operation not supported on global/shared address space"),
    GNOMON_SIM_ERROR(cudaErrorInvalidPc, "invalid program counter"),
    GNOMON_SIM_ERROR(cudaErrorLaunchFailure, "unspecified launch failure"),
    GNOMON_SIM_ERROR(cudaErrorTensorMemoryLeak, "tensor memory not completely freed"),
    GNOMON_SIM_ERROR(cudaErrorNotSupported, "operation not supported"),
    GNOMON_SIM_ERROR(cudaErrorSystemDriverMismatch,
                     "system has unsupported display driver / cuda driver combination"),
    GNOMON_SIM_ERROR(cudaErrorCompatNotSupportedOnDevice,
                     "forward compatibility was attempted on non supported HW"),
    GNOMON_SIM_ERROR(cudaErrorMpsClientTerminated,
                     "the MPS client has been terminated by the server"),
    GNOMON_SIM_ERROR(cudaErrorStreamCaptureUnsupported,
                     "operation not permitted when stream is capturing"),
    GNOMON_SIM_ERROR(cudaErrorStreamCaptureInvalidated,
                     "operation failed due to a previous error during capture"),
    GNOMON_SIM_ERROR(cudaErrorStreamCaptureMerge,
                     "operation would result in a merge of separate capture sequences"),
    GNOMON_SIM_ERROR(cudaErrorStreamCaptureUnmatched,
                     "capture was not ended in the same stream as it began"),
    GNOMON_SIM_ERROR(cudaErrorStreamCaptureUnjoined, "capturing stream has unjoined work"),
    GNOMON_SIM_ERROR(cudaErrorStreamCaptureIsolation,
                     "dependency created on uncaptured work in another stream"),
    GNOMON_SIM_ERROR(
        cudaErrorStreamCaptureImplicit,
        "operation would make the legacy stream depend on a capturing blocking stream"),
    GNOMON_SIM_ERROR(cudaErrorCapturedEvent,
                     "operation not permitted on an event last recorded in a capturing stream"),
    GNOMON_SIM_ERROR(cudaErrorStreamCaptureWrongThread,
                     "attempt to terminate a thread-local capture sequence from another thread"),
    GNOMON_SIM_ERROR(cudaErrorExternalDevice,
                     "an async error has occured in external entity outside of CUDA"),
    GNOMON_SIM_ERROR(cudaErrorUnknown, "unknown error"),
};
#undef GNOMON_SIM_ERROR

Description describe(cudaError_t code) {
  for (const Description& description : descriptions) {
    if (description.code == code) return description;
  }
  return {code, "unrecognized error code", "unrecognized error code"};
}

}  // namespace

const char* cudaGetErrorName(cudaError_t error) { return describe(error).name; }
const char* cudaGetErrorString(cudaError_t error) { return describe(error).text; }
cudaError_t cudaPeekAtLastError() { return gnomon_sim::last_error(); }
cudaError_t cudaGetLastError() { return std::exchange(gnomon_sim::last_error(), cudaSuccess); }
