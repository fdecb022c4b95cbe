# A simulated Broadcom P2100G 100G with anomalies 14 to 18 of Kong et al., "Collie", NSDI 2022.
# The conditions follow the paper's table. The counters, and the severities where the paper gives
# none, are made up: nothing here is a measurement of that NIC.
format: 1
nic: {link: 100Gbit/s, packet_rate: 70e6, round_trip: 4us}
noise: {spread: 1%, disturbed: 1%}
anomalies:
  - name: 14, many QPs at MTU 4096
    when:
      - {feature: bidirectional, in: [true]}
      - {feature: transport, in: [rc]}
      - {feature: mtu, in: [4096]}
      - {feature: sges, min: 4}
      - {feature: total_qps, min: 1300}
    keeps: 60%
    counter: context_cache_misses
  - name: 15, UD on many QPs
    when:
      - {feature: transport, in: [ud]}
      - {feature: recv_depth, min: 64}
      - {feature: qps, min: 32}
    keeps: 90%
    pause: 10%
    counter: receive_cache_misses
  - name: 16, READs on many QPs
    when:
      - {feature: op, in: [read]}
      - {feature: mtu, in: [1024]}
      - {feature: batch, min: 8}
      - {feature: qps, min: 500}
    keeps: 90%
    pause: 10%
    counter: context_cache_misses
  - name: 17, small SENDs
    when:
      - {feature: transport, in: [rc]}
      - {feature: op, in: [send]}
      - {feature: batch, max: 16}
      - {feature: recv_depth, min: 128}
      - {feature: largest_message, max: 1KiB}
      - {feature: qps, min: 64}
    keeps: 90%
    pause: 10%
    counter: receive_cache_misses
  - name: 18, long batches both ways
    when:
      - {feature: bidirectional, in: [true]}
      - {feature: transport, in: [rc]}
      - {feature: mtu, in: [1024]}
      - {feature: batch, min: 32}
      - {feature: largest_message, max: 64KiB}
      - {feature: total_qps, min: 30}
    keeps: 90%
    pause: 10%
    counter: pcie_waits
