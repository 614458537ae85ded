# A pool of NVIDIA nodes and one of AMD nodes behind one service. It needs each vendor's device
# plugin, the images of the Containerfile where the nodes can pull them, and a claim named models.
#
#   kubectl create configmap tenon --from-file=fleet.ini
#   kubectl create secret generic tenon --from-literal=TENON_API_KEY=...
#   kubectl apply -f kubernetes.yaml

apiVersion: v1
kind: Service
metadata:
  name: tenon
spec:
  selector: {app: tenon}
  ports:
    - {name: http, port: 8000, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: tenon
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: tenon}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tenon-nvidia
spec:
  replicas: 2
  strategy:
    # A full pool has no GPU for an extra pod.
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  selector:
    matchLabels: {app: tenon, pool: nvidia}
  template:
    metadata:
      labels: {app: tenon, pool: nvidia}
    spec:
      # The sleep below, and then shutdown_timeout.
      terminationGracePeriodSeconds: 145
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      containers:
        - name: tenon
          image: tenon:nvidia
          args: [serve, --config, /config/fleet.ini]
          envFrom:
            - secretRef: {name: tenon}
          ports:
            - {name: http, containerPort: 8000}
          resources:
            requests: {cpu: "4", memory: 16Gi}
            limits: {nvidia.com/gpu: 1}
          # Liveness answers while the model loads, so no start-up probe is needed.
          livenessProbe:
            httpGet: {path: /health/live, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /health/ready, port: http}
            periodSeconds: 2
          # A service never tries again, so the pod must leave it before SIGTERM comes.
          lifecycle:
            preStop:
              exec: {command: [sleep, "10"]}
          volumeMounts:
            - {name: config, mountPath: /config}
            - {name: models, mountPath: /models, readOnly: true}
      volumes:
        - name: config
          configMap: {name: tenon}
        - name: models
          persistentVolumeClaim: {claimName: models, readOnly: true}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tenon-amd
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  selector:
    matchLabels: {app: tenon, pool: amd}
  template:
    metadata:
      labels: {app: tenon, pool: amd}
    spec:
      terminationGracePeriodSeconds: 145
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        # The numbers of the nodes' video and render groups, which own /dev/kfd and /dev/dri.
        supplementalGroups: [44, 109]
      tolerations:
        - {key: amd.com/gpu, operator: Exists, effect: NoSchedule}
      containers:
        - name: tenon
          image: tenon:amd
          args: [serve, --config, /config/fleet.ini]
          envFrom:
            - secretRef: {name: tenon}
          ports:
            - {name: http, containerPort: 8000}
          resources:
            requests: {cpu: "4", memory: 16Gi}
            limits: {amd.com/gpu: 1}
          livenessProbe:
            httpGet: {path: /health/live, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /health/ready, port: http}
            periodSeconds: 2
          lifecycle:
            preStop:
              exec: {command: [sleep, "10"]}
          volumeMounts:
            - {name: config, mountPath: /config}
            - {name: models, mountPath: /models, readOnly: true}
      volumes:
        - name: config
          configMap: {name: tenon}
        - name: models
          persistentVolumeClaim: {claimName: models, readOnly: true}
