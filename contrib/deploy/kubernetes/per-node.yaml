# One server for each node, and a program that uses it. A hostPath needs a namespace of the level `privileged`, and whoever
# has the token sees every pod on the node that mounts the folder.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: ringside
spec:
  selector:
    matchLabels: { app.kubernetes.io/name: ringside }
  template:
    metadata:
      labels: { app.kubernetes.io/name: ringside }
    spec:
      automountServiceAccountToken: false
      # A Service called ringside would otherwise fill every container with RINGSIDE_ variables.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      initContainers:
        # The kubelet makes the folder for root. From here on only the server may write to it.
        - name: own-folder
          image: ringside
          command: [chown, "7464:7464", /run/ringside]
          resources:
            requests: { cpu: 10m, memory: 16Mi }
            limits: { memory: 64Mi }
          securityContext:
            runAsNonRoot: false
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL], add: [CHOWN] }
          volumeMounts:
            - { name: ringside-socket, mountPath: /run/ringside }
      containers:
        - name: ringside
          image: ringside
          args: [serve, --listen, "0.0.0.0:7464"]
          env:
            - { name: RINGSIDE_TOKEN_FILE, value: /etc/ringside/token }
            - { name: RINGSIDE_QUOTA, value: 1G }
          ports:
            - { name: ringside, containerPort: 7464 }
          startupProbe:
            httpGet: { path: /healthz, port: ringside }
            periodSeconds: 1
            failureThreshold: 60
          livenessProbe:
            httpGet: { path: /healthz, port: ringside }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: ringside }
            timeoutSeconds: 5
          resources:
            requests: { cpu: 10m, memory: 64Mi }
            limits: { memory: 1Gi }
          securityContext:
            runAsUser: 7464
            runAsGroup: 7464
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: ringside-socket, mountPath: /run/ringside }
            - { name: ringside-data, mountPath: /var/lib/ringside }
            - { name: ringside-token, mountPath: /etc/ringside, readOnly: true }
      volumes:
        - name: ringside-socket
          hostPath: { path: /run/ringside, type: DirectoryOrCreate }
        - name: ringside-data
          emptyDir: { sizeLimit: 2Gi }
        - name: ringside-token
          secret: { secretName: ringside }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop-on-node
spec:
  selector:
    matchLabels: { app.kubernetes.io/name: shop-on-node }
  template:
    metadata:
      labels: { app.kubernetes.io/name: shop-on-node }
    spec:
      automountServiceAccountToken: false
      # A Service called ringside would otherwise fill every container with RINGSIDE_ variables.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      containers:
        # Your program goes here.
        - name: shop
          image: ringside
          command: [/usr/lib/ringside/example-shop]
          env:
            - { name: RINGSIDE_SOCKET, value: /run/ringside/agent.sock }
            # Every replica is PID 1, so it goes by its pod's name.
            - name: RINGSIDE_NAME
              valueFrom: { fieldRef: { fieldPath: metadata.name } }
          resources:
            requests: { cpu: 50m, memory: 64Mi }
            limits: { memory: 128Mi }
          securityContext:
            runAsUser: 1000
            runAsGroup: 1000
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: ringside-socket, mountPath: /run/ringside, readOnly: true }
      volumes:
        - name: ringside-socket
          hostPath: { path: /run/ringside, type: DirectoryOrCreate }
