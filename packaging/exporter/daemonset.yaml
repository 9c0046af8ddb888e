# One exporter on each node. `./dev package image-x86-64` makes the image.
# Debian's kernels need the sysctl kernel.perf_event_paranoid at 2 or lower.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: sonde-exporter
  labels:
    app.kubernetes.io/name: sonde-exporter
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: sonde-exporter
  template:
    metadata:
      labels:
        app.kubernetes.io/name: sonde-exporter
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9777"
    spec:
      automountServiceAccountToken: false
      # Cgroups list their processes by the node's IDs.
      hostPID: true
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      containers:
        - name: exporter
          image: localhost/sonde:latest
          imagePullPolicy: IfNotPresent
          # --pprof would show the profiles to every pod, unless it comes with --basic-auth.
          command:
            - sonde
            - exporter
            - --listen=:9777
            - --manager=k8s,systemd
            - --profile-dir=/var/lib/sonde-exporter/profiles
            - --hostname=$(NODE_NAME)
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - name: SONDE_CACHE
              value: /tmp/store
          ports:
            - name: metrics
              containerPort: 9777
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 10
          resources:
            requests: {cpu: 20m, memory: 64Mi}
            limits: {memory: 512Mi}
          securityContext:
            # Kubernetes gives added capabilities to user 0 alone.
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            # The default profile of Podman and CRI-O refuses perf_event_open without SYS_ADMIN.
            seccompProfile: {type: Unconfined}
            # The runtimes' default keeps a container from reading the node's own processes.
            appArmorProfile: {type: Unconfined}
            capabilities:
              drop: [ALL]
              add:
                # Counting needs only these two.
                - PERFMON
                - BPF
                # Jobs' binaries, runtimes and SONDE_EXPORTER=off.
                - SYS_PTRACE
                - DAC_READ_SEARCH
                # The addresses of the kernel's functions.
                - SYSLOG
                # The ring buffers, and reading Python's frames before they change.
                - IPC_LOCK
                - SYS_NICE
          volumeMounts:
            # In place of the container's own view, which shows only itself.
            - {name: cgroups, mountPath: /sys/fs/cgroup, readOnly: true}
            # The names of pods and containers are in those of their logs. No log is opened.
            - {name: pod-logs, mountPath: /var/log/pods, readOnly: true}
            - {name: container-logs, mountPath: /var/log/containers, readOnly: true}
            # Where a `sonde share` on the node is found.
            - {name: share, mountPath: /run/sonde, readOnly: true}
            - {name: scratch, mountPath: /tmp}
            - {name: state, mountPath: /var/lib/sonde-exporter}
      volumes:
        - name: cgroups
          hostPath: {path: /sys/fs/cgroup, type: Directory}
        - name: pod-logs
          hostPath: {path: /var/log/pods, type: DirectoryOrCreate}
        - name: container-logs
          hostPath: {path: /var/log/containers, type: DirectoryOrCreate}
        - name: share
          hostPath: {path: /run/sonde, type: DirectoryOrCreate}
        - name: scratch
          emptyDir: {}
        - name: state
          hostPath: {path: /var/lib/sonde-daemonset, type: DirectoryOrCreate}
