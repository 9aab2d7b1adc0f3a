# Three nodes. Push the image of deploy/Dockerfile to your registry, name it below, and then:
#
#   ferry passwd ops --read '>' --write '>' --admin '>' > ferry.toml
#   ferry secret > secret
#   kubectl create secret generic ferry --from-file=ferry.toml --from-file=secret
#   kubectl apply -f deploy/kubernetes.yaml
#
# Clients name each pod, because only the leader's port is open:
#   failover:(tcp://ferry-0.ferry:61616,tcp://ferry-1.ferry:61616,tcp://ferry-2.ferry:61616)
# From another namespace, a name is ferry-0.ferry.NAMESPACE.svc. For one address, see kubernetes-relay.yaml.
#
# After you apply a new image or new settings, run deploy/rollout to restart the pods.
apiVersion: v1
kind: Service
metadata:
  name: ferry
  labels:
    app.kubernetes.io/name: ferry
spec:
  clusterIP: None
  # Pods must find each other before any of them can be ready.
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: ferry
  ports:
    - {name: clients, port: 61616}
    - {name: cluster, port: 7616}
    - {name: admin, port: 8161}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: ferry
spec:
  maxUnavailable: 1
  # A pod that is not ready counts for nothing, and a restart may be what mends it.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: ferry
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: ferry
spec:
  serviceName: ferry
  replicas: 3
  # No pod is ready until the cluster has formed, so they cannot start one by one.
  podManagementPolicy: Parallel
  # With Parallel, a rolling update deletes a pod while another is not ready, and ignores the disruption
  # budget. That would lose the majority. So Kubernetes restarts no pod by itself, and deploy/rollout does.
  updateStrategy:
    type: OnDelete
  selector:
    matchLabels:
      app.kubernetes.io/name: ferry
  template:
    metadata:
      labels:
        app.kubernetes.io/name: ferry
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8161"
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30
      affinity:
        # Two nodes on one machine would be lost together.
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  app.kubernetes.io/name: ferry
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: ferry
          image: ferry:local
          args:
            - serve
            - --id=$(POD)
            - --advertise=$(POD).ferry.$(NAMESPACE).svc
            - --join=ferry-0.ferry.$(NAMESPACE).svc:7616,ferry-1.ferry.$(NAMESPACE).svc:7616,ferry-2.ferry.$(NAMESPACE).svc:7616
            - --allowed-hosts=ferry,ferry.$(NAMESPACE).svc,$(POD).ferry
            - --data=/var/lib/ferry/data
            - --config=/etc/ferry/ferry.toml
            - --cluster-secret-file=/etc/ferry/secret
            # - --relay
          env:
            - name: POD
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            - name: NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
          ports:
            - {name: clients, containerPort: 61616}
            - {name: cluster, containerPort: 7616}
            - {name: admin, containerPort: 8161}
          startupProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 2
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          # Every caught-up voter is ready, so the disruption budget allows an eviction only when that is safe.
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 2
            timeoutSeconds: 2
          resources:
            requests: {cpu: "1", memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: data, mountPath: /var/lib/ferry}
            - {name: config, mountPath: /etc/ferry, readOnly: true}
      volumes:
        - name: config
          secret:
            secretName: ferry
            defaultMode: 0440
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 20Gi
