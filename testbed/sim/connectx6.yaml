# A simulated ConnectX-6 200G with anomalies 1 to 13 of Kong et al., "Collie", NSDI 2022.
# The conditions follow the paper's table. The counters, and the severities where the paper gives
# none, are made up: nothing here is a measurement of that NIC.
format: 1
nic: {link: 200Gbit/s, packet_rate: 200e6, round_trip: 3us, gpu: true}
noise: {spread: 1%, disturbed: 1%}
anomalies:
  - name: 1, UD with long batches
    when:
      - {feature: transport, in: [ud]}
      - {feature: batch, min: 64}
      - {feature: recv_depth, min: 256}
    keeps: 80%
    pause: 20%
    counter: receive_cache_misses
  - name: 2, UD with deep receive queues
    when:
      - {feature: transport, in: [ud]}
      - {feature: batch, max: 8}
      - {feature: recv_depth, min: 1024}
      - {feature: largest_message, max: 1KiB}
      - {feature: qps, min: 16}
    keeps: 65%
    counter: receive_cache_misses
  - name: 3, large READs at MTU 1024
    when:
      - {feature: op, in: [read]}
      - {feature: mtu, in: [1024]}
      - {feature: smallest_message, min: 16KiB}
    keeps: 45%
    pause: 10%
    counter: pcie_waits
  - name: 4, READs both ways
    when:
      - {feature: bidirectional, in: [true]}
      - {feature: op, in: [read]}
      - {feature: batch, min: 32}
      - {feature: sges, min: 4}
      - {feature: total_qps, min: 160}
    keeps: 70%
    pause: 30%
    counter: receive_cache_misses
  - name: 5, SENDs of a few packets
    when:
      - {feature: transport, in: [rc]}
      - {feature: op, in: [send]}
      - {feature: mtu, in: [1024]}
      - {feature: batch, min: 64}
      - {feature: recv_depth, min: 1024}
      - {feature: smallest_message, min: 2KiB}
      - {feature: largest_message, max: 8KiB}
    keeps: 90%
    pause: 10%
    counter: receive_cache_misses
  - name: 6, small SENDs with SG lists
    when:
      - {feature: transport, in: [rc]}
      - {feature: op, in: [send]}
      - {feature: mtu, in: [1024]}
      - {feature: batch, max: 16}
      - {feature: sges, min: 2}
      - {feature: recv_depth, min: 1024}
      - {feature: largest_message, max: 1KiB}
      - {feature: qps, min: 32}
    keeps: 60%
    counter: receive_cache_misses
  - name: 7, many MRs
    when:
      - {feature: transport, in: [rc]}
      - {feature: op, in: [write]}
      - {feature: batch, max: 1}
      - {feature: largest_message, max: 1KiB}
      - {feature: remote.mrs, min: 12000, either_side: true}
    keeps: 60%
    counter: context_cache_misses
  - name: 8, many shallow QPs
    when:
      - {feature: transport, in: [rc]}
      - {feature: op, in: [write]}
      - {feature: batch, max: 1}
      - {feature: send_depth, max: 16}
      - {feature: largest_message, max: 1KiB}
      - {feature: qps, min: 480}
    keeps: 50%
    counter: context_cache_misses
  - name: 9, small and large elements
    when:
      - {feature: bidirectional, in: [true]}
      - {feature: sges, min: 3}
      - {feature: smallest_element, max: 1KiB}
      - {feature: largest_message, min: 64KiB}
    keeps: 30%
    pause: 25%
    counter: pcie_waits
  - name: 10, small and large WRITEs
    when:
      - {feature: bidirectional, in: [true]}
      - {feature: transport, in: [rc]}
      - {feature: op, in: [write]}
      - {feature: batch, min: 64}
      - {feature: smallest_message, max: 1KiB}
      - {feature: largest_message, min: 64KiB}
      - {feature: total_qps, min: 320}
    keeps: 90%
    pause: 10%
    counter: context_cache_misses
  - name: 11, memory across the sockets
    when:
      - {feature: bidirectional, in: [true]}
      - {feature: far_memory, in: [true]}
      - {feature: smallest_message, min: 64KiB}
    keeps: 84%
    pause: 16%
    counter: pcie_waits
  - name: 12, GPU memory
    when:
      - {feature: remote.kind, in: [gpu], either_side: true}
      - {feature: largest_message, min: 64KiB}
    keeps: 20%
    pause: 15%
    counter: pcie_waits
  - name: 13, loopback beside inbound traffic
    when:
      - {feature: loopback_beside_inbound, in: [true]}
      - {feature: smallest_message, min: 64KiB}
    keeps: 90%
    pause: 10%
    counter: pcie_waits
