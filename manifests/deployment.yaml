apiVersion: apps/v1
kind: Deployment
metadata:
  name: holdfast
  namespace: holdfast-system
spec:
  replicas: 1
  strategy:
    type: Recreate # one process writes a cluster's state at a time
  selector:
    matchLabels:
      app.kubernetes.io/name: holdfast
  template:
    metadata:
      labels:
        app.kubernetes.io/name: holdfast
    spec:
      serviceAccountName: holdfast
      # Service links would set HOLDFAST_* variables, which are read as flags.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: holdfast
          image: holdfast:dev
          args:
            - run
            - --listen=:8080
            - --cache-dir=/var/cache/holdfast
          envFrom:
            # Any flag, as HOLDFAST_<FLAG>: HOLDFAST_REPO, HOLDFAST_BRANCH, ...
            - configMapRef:
                name: holdfast
            # GITHUB_TOKEN, GITLAB_TOKEN or GITEA_TOKEN, HOLDFAST_WEBHOOK_SECRET and the others that `holdfast run --help` lists
            - secretRef:
                name: holdfast
                optional: true
          env:
            - name: HOLDFAST_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
          ports:
            - name: http
              containerPort: 8080
          livenessProbe:
            httpGet:
              path: /healthz
              port: http
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet:
              path: /readyz
              port: http
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests:
              cpu: 100m
              memory: 256Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: cache
              mountPath: /var/cache/holdfast
            - name: tmp
              mountPath: /tmp
            - name: ssh
              mountPath: /etc/holdfast/ssh
              readOnly: true
      volumes:
        - name: cache
          emptyDir: {}
        - name: tmp
          emptyDir: {}
        # Point HOLDFAST_SSH_KEY_FILE and HOLDFAST_KNOWN_HOSTS_FILE at its files.
        - name: ssh
          secret:
            secretName: holdfast-ssh
            optional: true
            defaultMode: 288 # 0440
