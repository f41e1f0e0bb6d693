# The least that weir needs, in one namespace. Put your own users or groups under `subjects`, then:
#
#   kubectl --namespace NAMESPACE apply -f packaging/kubernetes/rbac.yaml
#
# Give weir a namespace of its own. Whoever has this role can enter every pod there, and can make a pod that
# mounts any of its secrets and volumes. Pod Security's `baseline` level refuses weir's pod, which needs an
# unmasked /proc and no seccomp or AppArmor profile. Without that level, only an admission policy of your own
# keeps these users from making a privileged pod.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: weir
rules:
  # `kubectl delete` uses list and watch to wait until the object is gone.
  - apiGroups: [""]
    resources: [pods, persistentvolumeclaims]
    verbs: [create, get, list, watch, delete]
  # `kubectl exec` uses get for a WebSocket, and create for SPDY, which it falls back to.
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [create, get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: weir
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: weir
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: Group
    name: weir-users
