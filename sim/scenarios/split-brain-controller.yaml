about: The controller is frozen and replaced, then wakes up cut off from the others and still believes that it is in charge.
cluster: {brokers: 3, controllers: 3, dedicated: true}
topics:
  - {name: orders, replicas: [1, 2, 3]}
producers:
  - {name: shop, every: 20ms}
consumers:
  - {name: warehouse}
steps:
  - wait: 300ms
  - {pause: controller, as: old, for: 2500ms}
  - {isolate: old, from: [4, 5, 6]}
  - until: {controller: not old}
  # The new controller moves the leadership. The old one knows nothing of that,
  # and brokers can still reach it.
  - {kill: 1, for: 1500ms}
  - until: {leader: not 1}
  - wait: 2s
  - writable: 1s
  - expect: {controller: not old}
expect: {lost: 0, duplicated: 0, controller-elections: at least 2}
