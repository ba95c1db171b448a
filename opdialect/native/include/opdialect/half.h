// Floats of 16 bits, which convert to and from float wherever C++ converts by itself.
//
// Arithmetic on two of one type rounds to that type, as it does for float. With any other number
// it is done in float. `Wide<T>` names the type in which to keep a running result.
#pragma once

#include <cstdint>
#include <limits>
#include <type_traits>

namespace opdialect {
namespace formats {

inline uint32_t bits_of(float value) { return __builtin_bit_cast(uint32_t, value); }
inline float float_of(uint32_t bits) { return __builtin_bit_cast(float, bits); }

// Drops the lowest `count` bits, with ties to even.
inline uint32_t shift_rounding(uint32_t bits, int count) {
  return (bits + (1u << (count - 1)) - 1 + ((bits >> count) & 1)) >> count;
}

// Rounding to nearest twice can miss the nearest value. Rounding first to an odd float cannot.
template <class Real>
float rounded_to_odd(Real exact) {
  const float nearest = static_cast<float>(exact);
  const uint32_t bits = bits_of(nearest);
  if (nearest == exact || exact != exact || bits & 1) return nearest;
  const bool is_too_far = exact > 0 ? nearest > exact : nearest < exact;
  return float_of(is_too_far ? bits - 1 : bits + 1);
}

// IEEE 754's binary16.
struct Binary16 {
  static constexpr int kDigits = 11;
  static constexpr uint16_t kInfinity = 0x7c00, kSmallestNormal = 0x0400, kEpsilon = 0x1400;
  static constexpr uint32_t kRebias = (127 - 15) << 23;

  static uint16_t narrow(float value) {
    const uint32_t sign = (bits_of(value) >> 16) & 0x8000;
    const float magnitude = __builtin_fabsf(value);
    if (value != value) return sign | kInfinity | 0x200;
    if (magnitude >= 65520.0f) return sign | kInfinity;
    // Between 0.5 and 1, floats are as far apart as our subnormal numbers.
    if (magnitude < 0x1p-14f) return sign | (bits_of(magnitude + 0.5f) - bits_of(0.5f));
    return sign | shift_rounding(bits_of(magnitude) - kRebias, 13);
  }

  static float widen(uint16_t bits) {
    const uint32_t sign = (bits & 0x8000u) << 16, magnitude = bits & 0x7fffu;
    if (magnitude >= kInfinity) return float_of(sign | 0x7f800000 | magnitude << 13);
    if (magnitude < kSmallestNormal) return float_of(sign | bits_of(magnitude * 0x1p-24f));
    return float_of(sign | ((magnitude << 13) + kRebias));
  }
};

// The upper half of a float.
struct Brain16 {
  static constexpr int kDigits = 8;
  static constexpr uint16_t kInfinity = 0x7f80, kSmallestNormal = 0x0080, kEpsilon = 0x3c00;

  static uint16_t narrow(float value) {
    return value != value ? kInfinity | 0x40 : shift_rounding(bits_of(value), 16);
  }

  static float widen(uint16_t bits) { return float_of(uint32_t{bits} << 16); }
};

}  // namespace formats

template <class Format>
struct Half {
  uint16_t bits;

  Half() = default;
  Half(float value) : bits(Format::narrow(value)) {}
  Half(double value) : Half(formats::rounded_to_odd(value)) {}
  Half(long double value) : Half(formats::rounded_to_odd(value)) {}
  template <class Integer, std::enable_if_t<std::is_integral_v<Integer>, int> = 0>
  Half(Integer value) : Half(static_cast<long double>(value)) {}
  template <class Other>
  explicit Half(Half<Other> other) : Half(static_cast<float>(other)) {}

  operator float() const { return Format::widen(bits); }

  static Half from_bits(uint16_t bits) { return __builtin_bit_cast(Half, bits); }

  Half operator-() const { return from_bits(bits ^ 0x8000); }
  Half& operator+=(float other) { return *this = static_cast<float>(*this) + other; }
  Half& operator-=(float other) { return *this = static_cast<float>(*this) - other; }
  Half& operator*=(float other) { return *this = static_cast<float>(*this) * other; }
  Half& operator/=(float other) { return *this = static_cast<float>(*this) / other; }
};

// clang-format off
template <class F> Half<F> operator+(Half<F> left, Half<F> right) { return left += right; }
template <class F> Half<F> operator-(Half<F> left, Half<F> right) { return left -= right; }
template <class F> Half<F> operator*(Half<F> left, Half<F> right) { return left *= right; }
template <class F> Half<F> operator/(Half<F> left, Half<F> right) { return left /= right; }
// clang-format on

using Float16 = Half<formats::Binary16>;
using BFloat16 = Half<formats::Brain16>;

// float for the two types above, and T itself for any other.
template <class T>
using Wide =
    std::conditional_t<std::is_same_v<T, Float16> || std::is_same_v<T, BFloat16>, float, T>;

}  // namespace opdialect

template <class Format>
struct std::numeric_limits<opdialect::Half<Format>> {
  using Half = opdialect::Half<Format>;

  static constexpr bool is_specialized = true, is_signed = true, is_integer = false;
  static constexpr bool has_infinity = true, has_quiet_NaN = true;
  static constexpr int radix = 2, digits = Format::kDigits;

  static Half min() { return Half::from_bits(Format::kSmallestNormal); }
  static Half max() { return Half::from_bits(Format::kInfinity - 1); }
  static Half lowest() { return -max(); }
  static Half denorm_min() { return Half::from_bits(1); }
  static Half epsilon() { return Half::from_bits(Format::kEpsilon); }
  static Half infinity() { return Half::from_bits(Format::kInfinity); }
  static Half quiet_NaN() { return __builtin_nanf(""); }
};
