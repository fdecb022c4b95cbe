#pragma once

#include <chrono>
#include <compare>
#include <cstdint>

namespace lurcher {

using Bytes = std::uint64_t;
inline constexpr Bytes kKiB = 1024;
inline constexpr Bytes kMiB = 1024 * kKiB;
inline constexpr Bytes kGiB = 1024 * kMiB;
inline constexpr Bytes kLineBytes = 64;  // of a CPU's cache

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;
using Microseconds = std::chrono::microseconds;
using Deadline = Clock::time_point;

inline Deadline deadline_in(Seconds wait) {
  return Clock::now() + std::chrono::duration_cast<Clock::duration>(wait);
}

class BitRate {
 public:
  constexpr BitRate() = default;
  static constexpr BitRate from_bps(double bits) { return BitRate(bits); }
  static constexpr BitRate from_gbps(double gigabits) { return BitRate(gigabits * 1e9); }
  static constexpr BitRate from_bytes_per_s(double bytes) { return BitRate(bytes * 8); }

  constexpr double bps() const { return bps_; }
  constexpr double gbps() const { return bps_ / 1e9; }
  constexpr double bytes_per_s() const { return bps_ / 8; }

  constexpr BitRate& operator+=(BitRate other) { return *this = *this + other; }
  friend constexpr BitRate operator+(BitRate a, BitRate b) { return BitRate(a.bps_ + b.bps_); }
  friend constexpr BitRate operator*(BitRate a, double factor) { return BitRate(a.bps_ * factor); }
  friend constexpr double operator/(BitRate a, BitRate b) { return a.bps_ / b.bps_; }
  friend constexpr auto operator<=>(const BitRate&, const BitRate&) = default;

 private:
  explicit constexpr BitRate(double bits) : bps_(bits) {}
  double bps_ = 0;
};

constexpr std::uint64_t divide_up(std::uint64_t value, std::uint64_t divisor) {
  return (value + divisor - 1) / divisor;
}

constexpr std::uint64_t round_up(std::uint64_t value, std::uint64_t multiple) {
  return divide_up(value, multiple) * multiple;
}

}  // namespace lurcher
