# A program that links the agent, with its server in the same pod. An init container that restarts is a native sidecar
# (Kubernetes 1.29): it starts before the program and stops after it, so it hears the first event and the last.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
spec:
  selector:
    matchLabels: { app.kubernetes.io/name: shop }
  template:
    metadata:
      labels: { app.kubernetes.io/name: shop }
    spec:
      automountServiceAccountToken: false
      # A Service called ringside would otherwise fill every container with RINGSIDE_ variables.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      initContainers:
        - name: ringside
          image: ringside
          restartPolicy: Always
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
          # No readinessProbe: it would take the whole pod out of its Service.
          livenessProbe:
            httpGet: { path: /healthz, port: ringside }
            timeoutSeconds: 5
          resources:
            requests: { cpu: 10m, memory: 64Mi }
            limits: { memory: 512Mi }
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
      containers:
        # Your program goes here.
        - name: shop
          image: ringside
          command: [/usr/lib/ringside/example-shop]
          env:
            - { name: RINGSIDE_SOCKET, value: /run/ringside/agent.sock }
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
          emptyDir: { medium: Memory, sizeLimit: 1Mi }
        - name: ringside-data
          emptyDir: { sizeLimit: 2Gi }
        - name: ringside-token
          secret: { secretName: ringside }
