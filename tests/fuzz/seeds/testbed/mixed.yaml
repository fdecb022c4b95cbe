format: 1
traffic_class: 106
lost_after: 5s
endpoints:
  a: {host: me@n1, device: mlx5_0, port: 1, link: 100Gbps, launcher_options: -p 22, copy: always}
  b: {host: pod, launcher: [kubectl, exec, "{host}", --], wrapper: sudo -n, max_mtu: 1KiB}
  c: {launcher: local, device: rxe0, polling: events, program: /opt/lurcher}
