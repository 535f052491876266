# This reads Secrets too; narrow it to the kinds that your repository declares, and autoscalers.
# It leaves out get, which on subresources such as pods/exec and nodes/proxy runs commands.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: holdfast-reader
rules:
  - apiGroups: ["*"]
    resources: ["*"]
    verbs: [list, watch]
  # These store nothing. They tell what a path's serviceAccount may read, where to impersonate it would allow writes.
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
