#pragma once

#include <infiniband/verbs.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "support/units.h"

namespace lurcher::device {

enum class Wire { roce, infiniband, iwarp };

// mlx5 builds each request from a header and its elements or inline data, in 64-byte blocks, and
// limits the blocks of a queue. So its maxima cannot all be reached together.
struct SlotLayout {
  Bytes connected_header;
  Bytes datagram_header;
  Bytes largest_slot;
  Bytes largest_queue;
};

// What one kind of NIC allows, with rdma-core 44.
struct Profile {
  std::string_view name;
  std::uint32_t vendor;
  Wire wire = Wire::roce;
  bool roce_v1 = false;

  bool uc = false;
  bool ud = false;
  bool atomics = false;
  bool immediate_data = true;
  bool srq = false;
  bool dma_buf = false;

  std::uint32_t max_qps;
  std::uint32_t max_mrs;
  std::uint32_t max_depth;
  std::uint32_t max_cq_entries;
  std::uint32_t max_sges;
  std::uint32_t max_read_sges;
  std::uint32_t max_inline;  // on RC; a slot layout gives UD more
  std::uint32_t max_outstanding_reads;
  Bytes max_message;
  std::optional<SlotLayout> slots;

  Bytes device_memory = 0;
  std::uint32_t odp_on_rc = 0;  // ibv_odp_transport_cap_bits
  std::uint32_t odp_on_ud = 0;

  bool has(ibv_qp_type type) const;
  std::uint32_t odp_on(ibv_qp_type type) const;
  // What a QP that asks for these capacities gets, which may be more; nothing if it is refused.
  std::optional<ibv_qp_cap> grant(ibv_qp_type type, ibv_qp_cap asked) const;
};

extern const Profile kMlx5Roce;
extern const Profile kMlx5InfiniBand;
extern const Profile kBnxtRe;
extern const Profile kIrdma;       // E810 as RoCE
extern const Profile kIrdmaIwarp;  // X722
std::span<const Profile* const> profiles();

}  // namespace lurcher::device
