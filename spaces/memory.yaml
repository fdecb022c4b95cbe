# The path between the NIC and memory: page sizes, address translation, NUMA, and other work that
# competes for the memory bus.
format: 1
flows: 1..2
flow:
  direction: any
  transport: rc
  op: [send, write, read]
  size: 64..1MiB
  qps: 1..64
  threads: 1..16
  batch: 1..16
  local: &memory
    kind: any
    numa: any
    mrs: 1..200000
    mr_size: [auto, 4KiB..1GiB]
    offset: 0..4095
    order: any
    relaxed_ordering: any
  remote: *memory
  mr_churn: 0..10000
host_load:
  threads: 0..32
  numa: any
  write_share: 0%..100%
  working_set: 16MiB..1GiB
