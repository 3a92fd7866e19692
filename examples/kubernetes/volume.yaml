# Room for the example's data and model, from the cluster's default StorageClass.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: shoal-data
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 4Gi}}
