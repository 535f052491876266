package tests

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// sample writes the successive manifests of one object. Each choice stays as it was, or is made anew.
type sample struct {
	random  *rand.Rand
	name    string
	kind    int
	choices map[string]string
}

// pick returns one of the options, each of which is the inside of a flow mapping, or empty.
func (s *sample) pick(choice string, options ...string) string {
	if _, made := s.choices[choice]; !made || s.random.IntN(3) == 0 {
		s.choices[choice] = options[s.random.IntN(len(options))]
	}
	return s.choices[choice]
}

// maybe picks one of the values for a key, or a null, or leaves the key out.
func (s *sample) maybe(key string, values ...string) string {
	options := []string{"", key + ": null"}
	for _, value := range values {
		options = append(options, key+": "+value)
	}
	return s.pick(key, options...)
}

func mapping(entries ...string) string {
	return "{" + strings.Join(strings.FieldsFunc(strings.Join(entries, "\n"), func(r rune) bool { return r == '\n' }), ", ") + "}"
}

var sampleKinds = []struct {
	apiVersion, kind string
	body             func(*sample) []string
}{
	{"apps/v1", "Deployment", (*sample).deployment},
	{"apps/v1", "StatefulSet", (*sample).statefulSet},
	{"apps/v1", "DaemonSet", (*sample).daemonSet},
	{"batch/v1", "CronJob", (*sample).cronJob},
	{"v1", "Service", (*sample).service},
	{"v1", "ConfigMap", (*sample).configMap},
	{"v1", "Secret", (*sample).secret},
	{"v1", "ServiceAccount", (*sample).account},
	{"networking.k8s.io/v1", "Ingress", (*sample).ingress},
	{"networking.k8s.io/v1", "NetworkPolicy", (*sample).networkPolicy},
	{"policy/v1", "PodDisruptionBudget", (*sample).budget},
	{"autoscaling/v2", "HorizontalPodAutoscaler", (*sample).autoscaler},
	{"rbac.authorization.k8s.io/v1", "Role", (*sample).role},
	{"$NS.example.com/v1", "Widget", (*sample).widget},
}

func (s *sample) next() string {
	kind := sampleKinds[s.kind]
	return mapping(append([]string{
		"apiVersion: " + kind.apiVersion, "kind: " + kind.kind,
		"metadata: " + mapping("name: "+s.name, s.maybe("labels", "{}", "{tier: a}", "{tier: b, team: null}", "{team: c}"),
			s.maybe("annotations", "{}", "{note: one}", "{note: null, owner: two}")),
	}, kind.body(s)...)...)
}

func (s *sample) template(more ...string) string {
	container := mapping("name: app", s.pick("image", "image: app:1", "image: app:2", "image: app:latest"),
		s.maybe("args", "[]", "[a]", "[b, a]"),
		s.maybe("env", "[]", "[{name: A, value: a}, {name: B, value: b}]", "[{name: B, value: c}, {name: A, value: null}]",
			"[{name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]", `[{name: A, value: ""}, {name: C, value: c}]`,
			"[{name: A, value: a}, {name: B, value: $(A)}, {name: A, value: again}]", "[{name: B, value: b}, {name: B, value: b}]"),
		s.maybe("ports", "[{containerPort: 80, name: web}]", "[{containerPort: 81, name: web}]",
			"[{containerPort: 80, name: web}, {containerPort: 80, name: metrics}]", `[{containerPort: 80, name: web, protocol: ""}]`,
			"[{containerPort: 53, name: tcp}, {containerPort: 53, name: udp, protocol: UDP}]"),
		s.maybe("resources", "{}", "{limits: {cpu: 1, memory: 1Gi}}", "{limits: {cpu: null, memory: 2Gi}}",
			"{requests: {cpu: 0.5}, limits: {}}"),
		s.maybe("livenessProbe", "{httpGet: {port: 80}}", "{tcpSocket: {port: 80}, periodSeconds: 5}", "{exec: {command: [check]}}"),
		s.maybe("lifecycle", "{}", "{preStop: {exec: {command: [drain]}}}", "{preStop: {sleep: {seconds: 5}}}"))
	return "template: " + mapping("metadata: {labels: {app: "+s.name+"}}", "spec: "+mapping(append(more,
		"containers: ["+container+s.pick("sidecar", "", ", {name: side, image: side:1}")+"]",
		s.pick("account", "", "serviceAccountName: one", "serviceAccountName: two", `serviceAccountName: ""`, "serviceAccount: old"),
		s.maybe("nodeSelector", "{}", "{disk: ssd}", "{disk: null, zone: a}"),
		s.maybe("securityContext", "{}", "{runAsUser: 5}", "{fsGroup: 6, seccompProfile: {type: RuntimeDefault}}"),
		s.maybe("imagePullSecrets", "[]", "[{name: a}]", "[{name: a}, {name: a}]", "[{name: null}]", "[null]"),
		s.maybe("tolerations", "[]", "[{key: a, operator: Exists}]", "[{key: b, value: c}]"),
		s.maybe("affinity", "{}", "{nodeAffinity: {}, podAffinity: null}", "{podAntiAffinity: "+
			"{requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone, labelSelector: {}}]}}"),
		s.maybe("initContainers", "[]", "[{name: a, image: a:1}, {name: b, image: b:1}]", "[{name: b, image: b:1}, {name: a, image: a:1}]"),
		s.maybe("hostAliases", "[{ip: 192.0.2.1, hostnames: [a]}]", "[{ip: 192.0.2.1, hostnames: [a]}, {ip: 192.0.2.1, hostnames: [b]}]"),
		s.maybe("volumes", "[{name: data, emptyDir: {}}]", "[{name: data, emptyDir: {medium: Memory}}]",
			"[{name: data, persistentVolumeClaim: {claimName: data}}]", "[{name: data, configMap: {name: data}}]", "[{name: data}]"),
	)...))
}

func (s *sample) workload(entries ...string) []string {
	return []string{"spec: " + mapping(append(entries, "selector: {matchLabels: {app: "+s.name+"}}", s.template())...)}
}

func (s *sample) deployment() []string {
	return s.workload("replicas: 0", s.maybe("minReadySeconds", "0", "5"), s.maybe("strategy", "{}", "{type: Recreate}",
		"{type: Recreate, rollingUpdate: null}", "{type: RollingUpdate}", "{rollingUpdate: {maxSurge: 3}}"))
}

func (s *sample) statefulSet() []string {
	return s.workload("replicas: 0", "serviceName: db", s.maybe("updateStrategy", "{type: OnDelete}", "{rollingUpdate: {partition: 1}}"))
}

func (s *sample) daemonSet() []string {
	return s.workload(s.maybe("updateStrategy", "{type: OnDelete}", "{rollingUpdate: {maxUnavailable: 2}}"))
}

func (s *sample) cronJob() []string {
	return []string{"spec: " + mapping("suspend: true", "schedule: '@daily'", s.maybe("concurrencyPolicy", "Forbid"),
		"jobTemplate: {spec: {"+s.template("restartPolicy: Never")+"}}")}
}

func (s *sample) service() []string {
	return []string{"spec: " + mapping(
		s.pick("type", "", "type: NodePort", "type: NodePort, externalTrafficPolicy: Local", "type: ClusterIP", `clusterIP: ""`,
			"type: LoadBalancer", "type: ExternalName, externalName: a.example.com"),
		s.maybe("selector", "{app: a}", "{app: b, tier: c}", "{app: null, tier: c}"),
		s.maybe("sessionAffinity", "ClientIP", "None"),
		"ports: "+s.pick("ports", "[{name: web, port: 80}]", "[{name: web, port: 81, targetPort: web, nodePort: null}]",
			"[{name: tcp, port: 53}, {name: udp, port: 53, protocol: UDP}]", "[{name: http, port: 80, targetPort: 8080}]",
			`[{name: web, port: 80, protocol: "", nodePort: 0}]`))}
}

func (s *sample) configMap() []string {
	return []string{"data: " + s.pick("data", "{a: one}", "{a: null, b: two}", `{a: "", b: three}`), s.maybe("binaryData", "{c: AAE=}")}
}

func (s *sample) secret() []string {
	return []string{s.maybe("type", "Opaque"), s.pick("values", "data: {a: b25l}", "stringData: {a: one}",
		"data: {a: b25l}, stringData: null")}
}

func (s *sample) account() []string {
	return []string{s.maybe("automountServiceAccountToken", "false"), s.maybe("secrets", "[{name: a}]", "[{name: b}, {name: b}]")}
}

func (s *sample) ingress() []string {
	return []string{"spec: " + mapping(s.maybe("ingressClassName", "public"), s.maybe("tls", "[]", "[{hosts: [a.example.com]}]"),
		"defaultBackend: "+s.pick("backend", "{service: {name: a, port: {number: 80}}}", "{service: {name: a, port: {name: web}}}",
			"{resource: {kind: Bucket, name: b}}"))}
}

func (s *sample) networkPolicy() []string {
	return []string{"spec: " + mapping("podSelector: "+s.pick("pods", "{}", "{matchLabels: {app: a}}", "{matchLabels: {tier: b}}"),
		s.maybe("ingress", "[]", "[{}]", "[{from: [{namespaceSelector: {}}]}]"), s.maybe("egress", "[{ports: [{port: 53}]}]"))}
}

func (s *sample) budget() []string {
	return []string{"spec: " + mapping("selector: "+s.pick("pods", "{}", "{matchLabels: {app: a}}"),
		s.pick("limit", "minAvailable: 1", "maxUnavailable: 10%", "minAvailable: null, maxUnavailable: 1"))}
}

func (s *sample) autoscaler() []string {
	return []string{"spec: " + mapping("maxReplicas: 5", "scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: none}",
		s.maybe("minReplicas", "2"), s.maybe("behavior", "{}", "{scaleDown: {stabilizationWindowSeconds: 60}}"),
		s.maybe("metrics", "[{type: Resource, resource: {name: memory, target: {type: Utilization, averageUtilization: 50}}}]"))}
}

func (s *sample) role() []string {
	rule := "{apiGroups: [''], resources: [%s], verbs: [get]}"
	return []string{s.maybe("rules", "[]", fmt.Sprintf("["+rule+"]", "pods"), fmt.Sprintf("["+rule+", "+rule+"]", "services", "pods"))}
}

const sampleWidget = `size: {type: integer, default: 1}, free: {type: object, x-kubernetes-preserve-unknown-fields: true},
              tls: {type: object, properties: {name: {type: string}, inner: {type: object, properties: {a: {type: string}}}}},
              source: {type: object, maxProperties: 1, properties: {git: {type: string}, oci: {type: string}}},
              peers: {type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [name], items: {type: object,
                required: [name], properties: {name: {type: string}, tags: {type: object, additionalProperties: {type: string}}}}},
              zones: {type: array, x-kubernetes-list-type: set, items: {type: string}}`

func (s *sample) widget() []string {
	return []string{"spec: " + mapping(s.maybe("size", "2"), s.maybe("free", "{}", "{a: {b: 1}}", "{a: {}, c: null}", "{a: [1]}"),
		s.maybe("tls", "{}", "{name: a}", "{inner: {a: b}}", "{inner: {}}", "{name: null, inner: null}"),
		s.maybe("source", "{git: a}", "{oci: b}"), s.maybe("zones", "[]", "[a, b]", "[c]"),
		s.maybe("peers", "[]", "[{name: a, tags: {k: v}}]", "[{name: b}, {name: a, tags: {}}]"))}
}
