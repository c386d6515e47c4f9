#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>
#include <utility>

namespace sprat {

union KernelWord {
  const void* pointer;
  int32_t integer;
  float real;
};

// A C function of runtime/generic, by name and as something to call. Its parameters are pointers, int32_t and float.
struct Kernel {
  std::string_view name;
  // A letter for each parameter: 'p', 'i' or 'f'.
  std::string_view signature;
  // It returns an int, which is not 0 if it refused its data. Other kernels return nothing.
  bool can_fail = false;
  int (*invoke)(const KernelWord* arguments) = nullptr;

  explicit operator bool() const { return invoke != nullptr; }
};

template <auto Function>
struct KernelOf;

template <class Result, class... Parameters, Result (*Function)(Parameters...)>
struct KernelOf<Function> {
  static constexpr char kSignature[] = {(std::is_pointer_v<Parameters>       ? 'p'
                                         : std::is_same_v<Parameters, float> ? 'f'
                                                                             : 'i')...,
                                        '\0'};

  template <class Parameter>
  static Parameter unpack(KernelWord word) {
    if constexpr (std::is_pointer_v<Parameter>) {
      return static_cast<Parameter>(const_cast<void*>(word.pointer));
    } else if constexpr (std::is_same_v<Parameter, float>) {
      return word.real;
    } else {
      static_assert(std::is_same_v<Parameter, int32_t>);
      return word.integer;
    }
  }

  template <size_t... Index>
  static Result spread(const KernelWord* arguments, std::index_sequence<Index...> /*indices*/) {
    return Function(unpack<Parameters>(arguments[Index])...);
  }

  static int invoke(const KernelWord* arguments) {
    if constexpr (std::is_void_v<Result>) {
      spread(arguments, std::index_sequence_for<Parameters...>{});
      return 0;
    } else {
      return spread(arguments, std::index_sequence_for<Parameters...>{});
    }
  }

  static constexpr Kernel named(std::string_view name) { return {name, kSignature, !std::is_void_v<Result>, invoke}; }
};

#define SPRAT_KERNEL(function) (::sprat::KernelOf<function>::named(#function))

}  // namespace sprat
