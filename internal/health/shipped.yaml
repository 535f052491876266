# What the conventions cannot tell about a kind. The first entry that matches an object is used.
#
#   group    An API group, or a pattern of groups.
#   kinds    Kinds, or patterns of kinds. Without it, the entry is for every kind of the group.
#   reports  The controller reports on every object, so one that says nothing yet is Progressing.
#   quiet    An object with no status is Healthy, and no operator is waited for.
#   cases    The first whose CEL expression holds gives the state. If none does, the conventions decide.
#            Degraded here is never an outright failure.

# Kinds that break the conventions. Each comment names the operator's source that the entry was written from.

# argoproj/argo-rollouts, utils/rollout: a Rollout that refers to a Deployment follows that one's generation too.
- group: argoproj.io
  kinds: [Rollout]
  reports: true
  cases:
    - when: int(metadata.annotations['rollout.argoproj.io/workload-generation']) != int(status.workloadObservedGeneration)
      state: Progressing
      message: its controller has not seen the latest change to its workload yet

# argoproj/argo-workflows, CronWorkflow's types: its conditions are only for errors, so an empty list is final.
- group: argoproj.io
  kinds: [CronWorkflow]
  quiet: true
  cases:
    - {when: "size(status.conditions) == 0", state: Healthy}

# solo-io/solo-kit, api/v1/status.proto: a state may be written as its number.
- group: gloo.solo.io
  kinds: [Proxy, Settings, Upstream, UpstreamGroup]
  reports: true
  cases: &soloKit
    - when: status.?state.orValue(1) in [2, 3] || status.statuses.exists(name, status.statuses[name].state in [2, 3])
      state: Degraded
      message: it was rejected, in whole or in part
    - when: status.?state.orValue(1) == 0 || status.statuses.exists(name, status.statuses[name].?state.orValue(0) == 0)
      state: Progressing
      message: it has not been validated yet
    - when: status.?state.orValue(0) == 1 || size(status.statuses) > 0 && status.statuses.all(name, status.statuses[name].state == 1)
      state: Healthy
- group: gateway.solo.io
  cases: *soloKit
- group: enterprise.gloo.solo.io
  cases: *soloKit

# kedacore/keda, condition_types.go: Fallback is true while fixed replicas stand in for a scaler.
- group: keda.sh
  kinds: [ScaledObject, ScaledJob]
  reports: true
  cases:
    - when: status.conditions.exists(c, c.type == 'Fallback' && c.status == 'True')
      state: Degraded
      message: it uses its fallback

# kubernetes-sigs/karpenter, nodeclaim_status.go: Ready follows from three other conditions.
- group: karpenter.sh
  kinds: [NodeClaim]
  reports: true
  cases:
    - when: "!status.conditions.exists(c, c.type == 'Ready')"
      state: Progressing
      message: it has no Ready condition yet

# minio/operator, the controller's status messages: the state is a sentence, and only one is final.
- group: minio.min.io
  kinds: [Tenant]
  reports: true
  cases:
    - when: status.currentState.matches('^(Provisioning|Waiting|Updating|Restarting|Decommissioning)')
      state: Progressing
      message: it is not initialized yet
    - when: "!(status.currentState in ['', 'Initialized'])"
      state: Degraded
      message: its operator cannot go on

# openshift/api, operator/v1/types_ingress.go: Admitted comes before anything runs.
- group: operator.openshift.io
  kinds: [IngressController]
  reports: true
  cases:
    - when: status.conditions.all(c, c.type == 'Admitted' && c.status == 'True')
      state: Progressing
      message: it has no Available condition yet

# operator-framework/api, subscription_types.go: every condition is abnormal when true, but an installed
# operator works on after its plan was cleaned up, and while an upgrade waits for someone's approval.
- group: operators.coreos.com
  kinds: [Subscription]
  reports: true
  cases:
    - when: >-
        has(status.installedCSV) && status.state in ['AtLatestKnown', 'UpgradePending'] &&
        status.?conditions.orValue([]).all(c, c.status != 'True' || c.type == 'InstallPlanMissing' && status.state == 'AtLatestKnown' ||
          c.type == 'InstallPlanPending' && c.reason == 'RequiresApproval') &&
        (status.state == 'AtLatestKnown' || status.conditions.exists(c, c.?reason.orValue('') == 'RequiresApproval'))
      state: Healthy
    - when: "!has(status.state) && status.conditions.all(c, c.status != 'True')"
      state: Progressing
      message: nothing is installed yet

# karmada-io/karmada, the types of bindings: each member cluster says whether it took the object.
- group: work.karmada.io
  kinds: [ResourceBinding, ClusterResourceBinding]
  reports: true
  cases:
    - when: "!status.conditions.exists(c, c.type == 'FullyApplied')"
      state: Progressing
      message: it has no FullyApplied condition yet
    - when: status.aggregatedStatus.exists(member, !member.?applied.orValue(false))
      state: Degraded
      message: a member cluster has not applied it

# Kinds that keep to the conventions, and whose controller reports on every object.
# A kind that may stay without a status must not be listed, since it would never become healthy.
- {reports: true, group: "*.cnrm.cloud.google.com"}
- {reports: true, group: acid.zalan.do, kinds: [postgresql]}
- {reports: true, group: addons.cluster.x-k8s.io, kinds: [ClusterResourceSet]}
- {reports: true, group: apps.kruise.io, kinds: [BroadcastJob, CloneSet, DaemonSet, StatefulSet]}
- {reports: true, group: apps.openshift.io, kinds: [DeploymentConfig]}
- group: argoproj.io
  kinds: [AnalysisRun, Application, ApplicationSet, EventBus, EventSource, Experiment, Sensor, Workflow]
  reports: true
- {reports: true, group: bitnami.com, kinds: [SealedSecret]}
- {reports: true, group: cdi.kubevirt.io, kinds: [DataVolume]}
- {reports: true, group: ceph.rook.io, kinds: [CephBlockPool, CephCluster, CephFilesystem, CephObjectStore]}
- {reports: true, group: cert-manager.io, kinds: [Certificate, CertificateRequest, ClusterIssuer, Issuer]}
- {reports: true, group: "clickhouse*.altinity.com", kinds: [ClickHouseInstallation, ClickHouseKeeperInstallation]}
- {reports: true, group: cluster.x-k8s.io, kinds: [Cluster, Machine, MachineDeployment, MachineHealthCheck, MachinePool, MachineSet]}
- {reports: true, group: controlplane.cluster.x-k8s.io, kinds: [KubeadmControlPlane]}
- group: core.humio.com
  kinds: [HumioAction, HumioAlert, HumioCluster, HumioIngestToken, HumioParser, HumioRepository, HumioView]
  reports: true
- {reports: true, group: "*.k8s.elastic.co", kinds: [Agent, ApmServer, Beat, Elasticsearch, Kibana, Logstash]}
- {reports: true, group: external-secrets.io, kinds: [ClusterSecretStore, ExternalSecret, PushSecret, SecretStore]}
- {reports: true, group: flagger.app, kinds: [Canary]}
- {reports: true, group: flink.apache.org, kinds: [FlinkDeployment, FlinkSessionJob]}
- {reports: true, group: gateway.networking.k8s.io, kinds: [GRPCRoute, Gateway, GatewayClass, HTTPRoute, TCPRoute, TLSRoute, UDPRoute]}
- {reports: true, group: helm.toolkit.fluxcd.io, kinds: [HelmRelease]}
- {reports: true, group: image.toolkit.fluxcd.io, kinds: [ImagePolicy, ImageRepository, ImageUpdateAutomation]}
- {reports: true, group: jaegertracing.io, kinds: [Jaeger]}
- {reports: true, group: k8s.keycloak.org, kinds: [Keycloak, KeycloakRealmImport]}
- {reports: true, group: k8s.mariadb.com, kinds: [Database, Grant, MariaDB, User]}
- group: kafka.strimzi.io
  kinds: [Kafka, KafkaBridge, KafkaConnect, KafkaConnector, KafkaMirrorMaker2, KafkaTopic, KafkaUser]
  reports: true
- {reports: true, group: kubevirt.io, kinds: [VirtualMachine, VirtualMachineInstance]}
- {reports: true, group: kustomize.toolkit.fluxcd.io, kinds: [Kustomization]}
- {reports: true, group: kyverno.io, kinds: [ClusterPolicy, Policy]}
- {reports: true, group: monitoring.coreos.com, kinds: [Alertmanager, Prometheus]}
- {reports: true, group: networking.gke.io, kinds: [ManagedCertificate]}
- {reports: true, group: nmstate.io, kinds: [NodeNetworkConfigurationPolicy]}
- {reports: true, group: pkg.crossplane.io, kinds: [Configuration, Function, Provider]}
- {reports: true, group: postgresql.cnpg.io, kinds: [Backup, Cluster]}
- {reports: true, group: psmdb.percona.com, kinds: [PerconaServerMongoDB]}
- {reports: true, group: pxc.percona.com, kinds: [PerconaXtraDBCluster]}
- {reports: true, group: rabbitmq.com, kinds: [Binding, Exchange, Permission, Policy, Queue, RabbitmqCluster, Shovel, User, Vhost]}
- {reports: true, group: route.openshift.io, kinds: [Route]}
- {reports: true, group: serving.knative.dev, kinds: [Configuration, Revision, Route, Service]}
- {reports: true, group: serving.kserve.io, kinds: [InferenceService]}
- {reports: true, group: snapshot.storage.k8s.io, kinds: [VolumeSnapshot]}
- {reports: true, group: source.toolkit.fluxcd.io, kinds: [Bucket, GitRepository, HelmChart, OCIRepository]}
- {reports: true, group: sparkoperator.k8s.io, kinds: [SparkApplication]}
- {reports: true, group: tekton.dev, kinds: [PipelineRun, TaskRun]}
- {reports: true, group: velero.io, kinds: [Backup, Restore]}

# Kinds that work without a status: settings that another program reads, and schedules before their first run.
- {quiet: true, group: "*.istio.io", kinds: [AuthorizationPolicy, DestinationRule, EnvoyFilter, Gateway, PeerAuthentication]}
- {quiet: true, group: "*.istio.io", kinds: [RequestAuthentication, ServiceEntry, Sidecar, Telemetry, VirtualService]}
- {quiet: true, group: "traefik.*"}
- {quiet: true, group: apiextensions.crossplane.io, kinds: [Composition, EnvironmentConfig]}
- {quiet: true, group: argoproj.io, kinds: [AppProject, "*Template"]}
- {quiet: true, group: cilium.io, kinds: [CiliumClusterwideNetworkPolicy, CiliumNetworkPolicy]}
- {quiet: true, group: cloud.google.com, kinds: [BackendConfig]}
- {quiet: true, group: gateway.networking.k8s.io, kinds: [ReferenceGrant]}
- {quiet: true, group: k8s.cni.cncf.io, kinds: [NetworkAttachmentDefinition]}
- {quiet: true, group: monitoring.coreos.com, kinds: [AlertmanagerConfig, PodMonitor, Probe, PrometheusRule, ScrapeConfig, ServiceMonitor]}
- {quiet: true, group: networking.gke.io, kinds: [FrontendConfig]}
- {quiet: true, group: notification.toolkit.fluxcd.io, kinds: [Alert, Provider]}
- {quiet: true, group: pkg.crossplane.io, kinds: [ControllerConfig, DeploymentRuntimeConfig, ImageConfig]}
- {quiet: true, group: secrets-store.csi.x-k8s.io, kinds: [SecretProviderClass]}
- {quiet: true, group: snapshot.storage.k8s.io, kinds: [VolumeSnapshotClass]}
- {quiet: true, group: source.toolkit.fluxcd.io, kinds: [HelmRepository]}
- {quiet: true, group: tekton.dev, kinds: [Pipeline, Task]}
- {quiet: true, group: "*", kinds: [ClusterProviderConfig, ProviderConfig]}
- {quiet: true, group: "*.x-k8s.io", kinds: ["*Template"]}
