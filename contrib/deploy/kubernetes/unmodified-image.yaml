# An image that knows nothing of Ringside. An init container copies the agent into a volume, and one variable loads it:
# docs/sidecar.md has that variable for each runtime. The image needs a glibc as new as that of Ringside's.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: greeter
spec:
  selector:
    matchLabels: { app.kubernetes.io/name: greeter }
  template:
    metadata:
      labels: { app.kubernetes.io/name: greeter }
    spec:
      automountServiceAccountToken: false
      # A Service called ringside would otherwise fill every container with RINGSIDE_ variables.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      initContainers:
        - name: ringside-agent
          image: ringside
          command: [cp, -RL, /usr/lib/libringside.so.0, /usr/lib/ringside, /opt/ringside/]
          resources:
            requests: { cpu: 10m, memory: 16Mi }
            limits: { memory: 64Mi }
          securityContext:
            runAsUser: 7464
            runAsGroup: 7464
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: ringside-agent, mountPath: /opt/ringside }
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
        - name: greeter
          image: node:22-bookworm-slim
          command:
            - node
            - --eval
            - http.createServer(function greet(request, response) { response.end("Hello") }).listen(8080)
          env:
            - { name: RINGSIDE_SOCKET, value: /run/ringside/agent.sock }
            - { name: RINGSIDE_NAME, value: greeter }
            - name: NODE_OPTIONS
              value: --require /opt/ringside/ringside/ringside-node.cjs --interpreted-frames-native-stack
          ports:
            - { name: http, containerPort: 8080 }
          resources:
            requests: { cpu: 50m, memory: 128Mi }
            limits: { memory: 256Mi }
          securityContext:
            runAsUser: 1000
            runAsGroup: 1000
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: ringside-socket, mountPath: /run/ringside, readOnly: true }
            - { name: ringside-agent, mountPath: /opt/ringside, readOnly: true }
      volumes:
        - name: ringside-socket
          emptyDir: { medium: Memory, sizeLimit: 1Mi }
        # Apart from the socket's, so that the server cannot change the code that the program loads.
        - name: ringside-agent
          emptyDir: { sizeLimit: 64Mi }
        - name: ringside-data
          emptyDir: { sizeLimit: 2Gi }
        - name: ringside-token
          secret: { secretName: ringside }
