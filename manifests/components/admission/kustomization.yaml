# Turns the admission webhook on. The daemon makes its certificate and registers it.
# The port is the kubelet's, which a private GKE cluster's firewall opens to the API server by default.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: Deployment, name: holdfast}
    patch: |-
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: "--admission-listen=:10250"}
      - {op: add, path: /spec/template/spec/containers/0/ports/-, value: {name: admission, containerPort: 10250}}
  - target: {kind: Service, name: holdfast}
    patch: |-
      - {op: add, path: /spec/ports/-, value: {name: admission, port: 443, targetPort: admission}}
