# The template for the test cluster, whose containerd cannot give a pod a user namespace. Without one, only a
# privileged container has the unmasked /proc that bubblewrap needs. It still runs as uid 1000.
# Do not use this on a cluster that others share.
spec:
  hostUsers: null
  containers:
    - securityContext:
        privileged: true
        procMount: null
