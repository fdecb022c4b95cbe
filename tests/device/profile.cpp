#include "tests/device/profile.h"

#include <algorithm>
#include <array>
#include <bit>

// QP types, opcodes, inline sizes, read SGEs, mlx5's slot layout and the memory kinds are those
// of rdma-core's providers. The counts of QPs, MRs and CQ entries, and the depths and SGEs of
// bnxt_re and irdma, vary with the firmware; these are typical, and none was read from a card.
namespace lurcher::device {
namespace {

constexpr Profile mlx5(std::string_view name, Wire wire) {
  return {.name = name,
          .vendor = 0x02c9,
          .wire = wire,
          .roce_v1 = true,
          .uc = true,
          .ud = true,
          .atomics = true,
          .srq = true,
          .dma_buf = true,
          .max_qps = 1 << 18,
          .max_mrs = 1 << 24,
          .max_depth = 32768,
          .max_cq_entries = (1 << 22) - 1,
          .max_sges = 30,
          .max_read_sges = 30,
          .max_inline = 828,
          .max_outstanding_reads = 16,
          .max_message = kGiB,
          .slots = SlotLayout{.connected_header = 192,
                              .datagram_header = 64,
                              .largest_slot = 1024,
                              .largest_queue = Bytes{32768} * 64},
          .device_memory = 128 * kKiB,
          .odp_on_rc = IBV_ODP_SUPPORT_SEND | IBV_ODP_SUPPORT_RECV | IBV_ODP_SUPPORT_WRITE |
                       IBV_ODP_SUPPORT_READ | IBV_ODP_SUPPORT_ATOMIC | IBV_ODP_SUPPORT_SRQ_RECV,
          .odp_on_ud = IBV_ODP_SUPPORT_SEND};
}

}  // namespace

constinit const Profile kMlx5Roce = mlx5("mlx5_roce", Wire::roce);
constinit const Profile kMlx5InfiniBand = mlx5("mlx5_ib", Wire::infiniband);

constinit const Profile kBnxtRe{.name = "bnxt_re",
                                .vendor = 0x14e4,
                                .roce_v1 = true,
                                .ud = true,
                                .atomics = true,
                                .srq = true,
                                .max_qps = 1 << 16,
                                .max_mrs = 1 << 18,
                                .max_depth = 65407,
                                .max_cq_entries = (1 << 20) - 1,
                                .max_sges = 6,
                                .max_read_sges = 6,
                                .max_inline = 96,
                                .max_outstanding_reads = 126,
                                .max_message = kGiB};

constinit const Profile kIrdma{.name = "irdma",
                               .vendor = 0x8086,
                               .ud = true,
                               .max_qps = 4092,
                               .max_mrs = 1 << 22,
                               .max_depth = 4063,
                               .max_cq_entries = (1 << 20) - 2,
                               .max_sges = 13,
                               .max_read_sges = 13,
                               .max_inline = 101,
                               .max_outstanding_reads = 127,
                               .max_message = 2 * kGiB - 1};

constinit const Profile kIrdmaIwarp{.name = "irdma_iwarp",
                                    .vendor = 0x8086,
                                    .wire = Wire::iwarp,
                                    .immediate_data = false,
                                    .max_qps = 16384,
                                    .max_mrs = 1 << 20,
                                    .max_depth = 511,
                                    .max_cq_entries = (1 << 20) - 2,
                                    .max_sges = 3,
                                    .max_read_sges = 1,
                                    .max_inline = 48,
                                    .max_outstanding_reads = 63,
                                    .max_message = 2 * kGiB - 1};

std::span<const Profile* const> profiles() {
  static constexpr std::array kAll{&kMlx5Roce, &kMlx5InfiniBand, &kBnxtRe, &kIrdma, &kIrdmaIwarp};
  return kAll;
}

bool Profile::has(ibv_qp_type type) const {
  return type == IBV_QPT_RC || (type == IBV_QPT_UC && uc) || (type == IBV_QPT_UD && ud);
}

std::uint32_t Profile::odp_on(ibv_qp_type type) const {
  if (type == IBV_QPT_RC) return odp_on_rc;
  return type == IBV_QPT_UD ? odp_on_ud : 0;
}

std::optional<ibv_qp_cap> Profile::grant(ibv_qp_type type, ibv_qp_cap asked) const {
  if (std::max(asked.max_send_wr, asked.max_recv_wr) > max_depth ||
      std::max(asked.max_send_sge, asked.max_recv_sge) > max_sges) {
    return std::nullopt;
  }
  if (!slots) return asked.max_inline_data <= max_inline ? std::optional(asked) : std::nullopt;

  constexpr Bytes kElementBytes = 16;
  constexpr Bytes kInlineHeader = 4;
  const Bytes header = type == IBV_QPT_UD ? slots->datagram_header : slots->connected_header;
  const Bytes inline_bytes = asked.max_inline_data > 0 ? asked.max_inline_data + kInlineHeader : 0;
  const Bytes slot =
      round_up(header + std::max(asked.max_send_sge * kElementBytes, inline_bytes), 64);
  const Bytes queue = std::bit_ceil(asked.max_send_wr * slot);
  if (slot > slots->largest_slot || queue > slots->largest_queue) return std::nullopt;

  ibv_qp_cap granted = asked;
  granted.max_send_wr = static_cast<std::uint32_t>(queue / slot);
  granted.max_inline_data =
      static_cast<std::uint32_t>(std::max(slot - header, kInlineHeader) - kInlineHeader);
  if (asked.max_recv_wr > 0) granted.max_recv_wr = std::bit_ceil(asked.max_recv_wr);
  return granted;
}

}  // namespace lurcher::device
