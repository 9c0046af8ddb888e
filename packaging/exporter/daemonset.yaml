# One exporter on each node. sonde publishes no image: build one that has it on the PATH.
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
          command: [sonde, exporter, --listen, ":9777", --manager, "k8s,systemd"]
          env:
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
            seccompProfile: {type: RuntimeDefault}
            capabilities:
              drop: [ALL]
              # With SYS_PTRACE and DAC_READ_SEARCH too, it sees SONDE_EXPORTER=off.
              add: [PERFMON, BPF]
          volumeMounts:
            # In place of the container's own view, which shows only itself.
            - {name: cgroups, mountPath: /sys/fs/cgroup, readOnly: true}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - name: cgroups
          hostPath: {path: /sys/fs/cgroup, type: Directory}
        - name: scratch
          emptyDir: {}
