# Anomaly 18 of Kong et al., "Collie", NSDI 2022: pause flood on a Broadcom P2100G.
# Mended: the paper's trigger has a batch of 16 against its own bound of 32, and sends 64 KiB from
# MRs of 12 KiB. The bound of about 30 QPs counts both directions.
format: 1
flows:
  - &flow
    from: a
    to: b
    transport: rc
    qps: 16
    mtu: 1024
    batch: 32
    send_depth: 64
    recv_depth: 64
    requests:
      - {op: write, sges: [64KiB]}
    local: {mrs: 16, mr_size: 64KiB}
    remote: {mrs: 16, mr_size: 64KiB}
  - {<<: *flow, from: b, to: a}
