# Indexes the photos on the claim `photos` into the claim `deixis-index`, then releases every pod.
# Needs KubeRay 1.6 or later. Set the image and the photos' claim, each where it has an & anchor.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: deixis-index
spec:
  # The storage class must give a block device with a local file system: LMDB is not safe on NFS.
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 50Gi
---
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: deixis-index
spec:
  entrypoint: deixis index /photos --index /index --address auto --wait 1800 --format json
  shutdownAfterJobFinishes: true # else the GPU pods stay
  preRunningDeadlineSeconds: 1800 # else a pod that cannot be scheduled is waited for without end
  backoffLimit: 2 # a retry goes on from what was committed
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions:
      mode: token
    headGroupSpec:
      rayStartParams:
        num-cpus: "0" # the head scans and writes, and runs no model
      template:
        spec:
          automountServiceAccountToken: false
          securityContext: &pod-security
            runAsNonRoot: true
            fsGroup: 1000
            fsGroupChangePolicy: OnRootMismatch
          containers:
            - name: ray-head
              image: &image registry.example.com/deixis:gpu
              securityContext: &container-security
                allowPrivilegeEscalation: false
                capabilities:
                  drop: [ALL]
              envFrom: &s3-settings
                - secretRef:
                    name: deixis-s3 # the AWS_* variables, for s3:// sources
                    optional: true
              resources:
                # Add nvidia.com/gpu here to build the FAISS files on a GPU.
                limits: { cpu: "4", memory: 16Gi }
              volumeMounts:
                - &photos-mount { name: photos, mountPath: /photos, readOnly: true }
                - { name: index, mountPath: /index }
          volumes:
            - &photos-volume
              name: photos
              persistentVolumeClaim:
                claimName: photos # ReadOnlyMany or ReadWriteMany, since every pod mounts it
                readOnly: true
            - name: index
              persistentVolumeClaim:
                claimName: deixis-index
    workerGroupSpecs:
      - groupName: gpu
        replicas: 2
        minReplicas: 2
        maxReplicas: 2
        rayStartParams: {}
        template:
          spec:
            automountServiceAccountToken: false
            securityContext: *pod-security
            tolerations:
              - { key: nvidia.com/gpu, operator: Exists, effect: NoSchedule }
            containers:
              - name: ray-worker
                image: *image
                securityContext: *container-security
                envFrom: *s3-settings
                resources:
                  # The cores decode photos for the card.
                  limits: { cpu: "8", memory: 16Gi, nvidia.com/gpu: "1" }
                volumeMounts: [*photos-mount]
            volumes: [*photos-volume]
