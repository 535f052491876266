version: 1
defaults:
  namespace: shop
  dependsOn: [infra]
  wait: false # The demo's cluster may have no node on which Pods could become healthy.
paths:
  - path: infra
    drift: block
  - path: apps/* # One path for each folder. The default policy is notify.
  - path: apps/web
    drift: revert
    onFailure: rollback
    ignoreFields: [metadata.annotations]
  - path: apps/sandbox
    drift: off
