// All that the author of a kernel needs. It is the same for every host.
//
// A kernel takes the operator's arguments and then its results. Every tensor has been promoted, and
// has passed the definition's checks and its shape rule. It is contiguous unless it is `strided`.
#pragma once

#include <cmath>
#include <complex>
#include <limits>
#include <optional>
#include <string_view>
#include <type_traits>
#include <utility>

#include "opdialect/half.h"
#include "opdialect/stub.h"

namespace opdialect {

using Shape = std::vector<int64_t>;

// clang-format off
template <class T> inline constexpr std::string_view dtype_of = T::is_no_element_type;
template <> inline constexpr std::string_view dtype_of<bool> = "bool";
template <> inline constexpr std::string_view dtype_of<int8_t> = "int8";
template <> inline constexpr std::string_view dtype_of<int16_t> = "int16";
template <> inline constexpr std::string_view dtype_of<int32_t> = "int32";
template <> inline constexpr std::string_view dtype_of<int64_t> = "int64";
template <> inline constexpr std::string_view dtype_of<uint8_t> = "uint8";
template <> inline constexpr std::string_view dtype_of<uint16_t> = "uint16";
template <> inline constexpr std::string_view dtype_of<uint32_t> = "uint32";
template <> inline constexpr std::string_view dtype_of<uint64_t> = "uint64";
template <> inline constexpr std::string_view dtype_of<Float16> = "float16";
template <> inline constexpr std::string_view dtype_of<BFloat16> = "bfloat16";
template <> inline constexpr std::string_view dtype_of<float> = "float32";
template <> inline constexpr std::string_view dtype_of<double> = "float64";
template <> inline constexpr std::string_view dtype_of<std::complex<float>> = "complex64";
template <> inline constexpr std::string_view dtype_of<std::complex<double>> = "complex128";
#ifdef __FLT16_MAX__
template <> inline constexpr std::string_view dtype_of<_Float16> = "float16";
#endif
// clang-format on

// Fails the call with an error that names the operator.
[[noreturn]] void refuse(const std::string& message);

class Tensor {
 public:
  explicit Tensor(TensorValue* value) : value_(value) {}

  std::string_view dtype() const { return {value_->dtype.characters, value_->dtype.length}; }
  int64_t rank() const { return value_->shape.length; }
  Shape shape() const;

  // The number of elements.
  int64_t size() const {
    int64_t elements = 1;
    for (int64_t axis = 0; axis < rank(); ++axis) elements *= size(axis);
    return elements;
  }

  // A negative axis counts from the end.
  int64_t size(int64_t axis) const {
    const Value size = value_->shape.items[position_of(axis)];
    if (!size.known()) refuse_unallocated();
    return size.integer;
  }

  // In elements. That of a `strided` argument may be anything, also 0 or negative.
  int64_t stride(int64_t axis) const;
  Shape strides() const;
  bool is_contiguous() const { return !value_->strides; }

  // Refuses a T that is not the tensor's element type.
  template <class T>
  const T* data() const {
    return static_cast<const T*>(bytes_of(dtype_of<T>));
  }

 protected:
  void* bytes_of(std::string_view element) const {
    if (element != dtype() || !value_->data) check_access(element);
    return value_->data;
  }

  TensorValue* value_;

 private:
  int64_t position_of(int64_t axis) const {
    if (axis < -rank() || axis >= rank()) refuse_axis(axis);
    return axis < 0 ? axis + rank() : axis;
  }

  void check_access(std::string_view element) const;
  [[noreturn]] void refuse_axis(int64_t axis) const;
  [[noreturn]] void refuse_unallocated() const;
};

// A result, or an argument that is written in place.
class Output : public Tensor {
 public:
  Output(TensorValue* value, Allocator& allocator) : Tensor(value), allocator_(&allocator) {}

  template <class T>
  T* data() const {
    return static_cast<T*>(bytes_of(dtype_of<T>));
  }

  // A result whose size depends on the data has no memory until it is given its shape.
  void allocate(const Shape& shape) const;

 private:
  Allocator* allocator_;
};

// Gives memory to a result whose size depends on the data. This one is for calls that have none.
class Allocator {
 public:
  virtual void allocate(TensorValue& result, const Shape& shape);
};

// A bool, an int or a float, as the caller gave it.
class Number {
 public:
  explicit Number(Value value) : value_(value) {}

  bool is_bool() const { return value_.is(Tag::Bool); }
  bool is_float() const { return value_.is(Tag::Float); }

  // A float T rounds, and an integer T drops the fraction. Refuses a number that would wrap,
  // overflow, or underflow to zero.
  template <class T>
  T as() const {
    // A long double holds every int64 and every double.
    const long double exact = is_float() ? value_.real : static_cast<long double>(value_.integer);
    if constexpr (std::is_same_v<T, bool>) {
      return exact != 0;
    } else if constexpr (std::is_integral_v<T>) {
      using Limits = std::numeric_limits<T>;
      if (!(exact > Limits::lowest() - 1.0L && exact < Limits::max() + 1.0L)) refuse_narrowing();
      return static_cast<T>(exact);
    } else if constexpr (kIsComplex<T>) {
      return as<typename T::value_type>();
    } else {
      const T nearest = is_float() ? static_cast<T>(value_.real) : static_cast<T>(value_.integer);
      const long double kept = nearest;
      if (kept != exact && (kept == 0 || std::isinf(kept))) refuse_narrowing();
      return nearest;
    }
  }

 private:
  template <class T>
  static constexpr bool kIsComplex =
      std::is_same_v<T, std::complex<float>> || std::is_same_v<T, std::complex<double>>;

  [[noreturn]] void refuse_narrowing() const;

  Value value_;
};

// Calls `body` with a zero of the type, among `Types`, that the tensor's elements have.
template <class... Types, class Body>
void for_dtype(const Tensor& tensor, Body body) {
  if (!((tensor.dtype() == dtype_of<Types> && (body(Types{}), true)) || ...)) {
    refuse("the kernel has no code for " + std::string(tensor.dtype()));
  }
}

struct RangeBody {
  void (*call)(const void* closure, int64_t begin, int64_t end);
  const void* closure;
};

void run_in_parts(int64_t begin, int64_t end, int64_t grain, RangeBody body);

// Calls `body(first, past)` on the host's threads, for parts that together are [begin, end).
// `grain` is the shortest part that is worth a thread. The body may call `refuse`.
template <class Body>
void parallel_for(int64_t begin, int64_t end, int64_t grain, const Body& body) {
  const auto call = [](const void* closure, int64_t first, int64_t past) {
    (*static_cast<const Body*>(closure))(first, past);
  };
  run_in_parts(begin, end, grain, {call, &body});
}

// The memory of a `Workspace`.
class Scratch {
 public:
  Scratch(int64_t count, size_t element_bytes);
  Scratch(const Scratch&) = delete;
  ~Scratch();

  void* memory() const { return memory_; }

 private:
  void* memory_;
  bool is_own_;
};

// Elements for a kernel's own use, not initialized and aligned to 64 bytes. A check fences them.
template <class T>
class Workspace {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  explicit Workspace(int64_t count) : scratch_(count, sizeof(T)), count_(count) {}

  int64_t size() const { return count_; }
  T* data() const { return static_cast<T*>(scratch_.memory()); }
  T* begin() const { return data(); }
  T* end() const { return data() + count_; }
  T& operator[](int64_t at) const { return data()[at]; }

 private:
  Scratch scratch_;
  int64_t count_;
};

template <class T>
struct Unpack {
  static T from(Value value, Allocator& allocator) {
    if constexpr (std::is_same_v<T, Output>) {
      return {value.tensor, allocator};
    } else if constexpr (std::is_same_v<T, Tensor>) {
      return Tensor(value.tensor);
    } else if constexpr (std::is_same_v<T, Number>) {
      return Number(value);
    } else if constexpr (std::is_same_v<T, std::string_view>) {
      return {value.characters, value.length};
    } else if constexpr (std::is_same_v<T, double>) {
      return value.as_real();
    } else {
      return static_cast<T>(value.integer);
    }
  }
};

template <class T>
struct Unpack<std::optional<T>> {
  static std::optional<T> from(Value value, Allocator& allocator) {
    if (value.is(Tag::None)) return std::nullopt;
    return Unpack<T>::from(value, allocator);
  }
};

template <class T>
struct Unpack<std::vector<T>> {
  static std::vector<T> from(Value list, Allocator& allocator) {
    std::vector<T> elements;
    elements.reserve(list.length);
    for (Value element : list) elements.push_back(Unpack<T>::from(element, allocator));
    return elements;
  }
};

template <class Indices, class... Parameters>
struct KernelAdaptor;

template <size_t... I, class... Parameters>
struct KernelAdaptor<std::index_sequence<I...>, Parameters...> {
  static void call(void (*erased)(), const Value* operands, Allocator& allocator) {
    auto function = reinterpret_cast<void (*)(Parameters...)>(erased);
    function(Unpack<std::decay_t<Parameters>>::from(operands[I], allocator)...);
  }
};

template <class... Parameters>
Kernel kernel(void (*function)(Parameters...)) {
  using Adaptor = KernelAdaptor<std::index_sequence_for<Parameters...>, Parameters...>;
  return {Adaptor::call, reinterpret_cast<void (*)()>(function)};
}

}  // namespace opdialect
