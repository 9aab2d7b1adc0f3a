# One address for the cluster of kubernetes.yaml. Take the # from --relay there, run deploy/rollout, and then:
#
#   kubectl apply -f deploy/kubernetes-relay.yaml
#
# Clients then connect to tcp://ferry-clients:61616, and any ready pod passes them to the leader.
# For clients outside Kubernetes, set type: LoadBalancer and externalTrafficPolicy: Local, which keeps their addresses.
apiVersion: v1
kind: Service
metadata:
  name: ferry-clients
  labels:
    app.kubernetes.io/name: ferry
spec:
  selector:
    app.kubernetes.io/name: ferry
  ports:
    - {name: clients, port: 61616}
