# Three ways to run Ringside; keep the one that you need. Each takes its token from a secret, which you make:
#
#   kubectl create secret generic ringside --from-literal=token=$(openssl rand -hex 20)
#   kubectl apply --kustomize contrib/deploy/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - sidecar.yaml
  - unmodified-image.yaml
  - per-node.yaml
images:
  # Where you pushed what contrib/deploy/Containerfile builds.
  - name: ringside
    newName: registry.example.com/ringside
    newTag: 0.1.0
