flows: 1..2
flow:
  direction: [a->b, loopback]
  transport: [rc, ud]
  size: [1..4KiB, 1MiB]
  remote: {kind: any, mrs: 1..200}
thresholds: {pause: 0.1%, shortfall: 20%}
