package render

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
)

// forest writes random trees of kustomizations. Names and namespaces come from a few, so that objects in different
// folders refer to one another, hide one another and clash. Each file has its own seed, so one can change alone.
type forest struct {
	seed uint64
	// kinds, unless nil, are the only ones in a tree that is all about references, and has no patches.
	kinds    []string
	versions map[string]uint64
	files    files
	// declared holds the objects of each folder and of those below it, as their files have them.
	declared map[string][]declared
}

type declared struct{ apiVersion, kind, namespace, name string }

type object = map[string]any

// families are kinds that refer to one another.
var families = [][]string{
	{"ServiceAccount", "ServiceAccount", "RoleBinding", "RoleBinding", "ClusterRoleBinding", "Deployment"},
	{"ConfigMap", "Secret", "Deployment", "Role", "ClusterRole"},
	{"ServiceAccount", "Service", "Service", "ValidatingWebhookConfiguration", "ClusterRoleBinding"},
	{"Role", "ClusterRole", "RoleBinding", "ServiceAccount", "Deployment", "HorizontalPodAutoscaler"},
}

type dice struct{ *rand.Rand }

func (d dice) chance(percent int) bool { return d.IntN(100) < percent }

func (d dice) oneOf(texts ...string) string { return texts[d.IntN(len(texts))] }

func (d dice) name() string { return d.oneOf("web", "web", "db", "db", "cache", "a-web", "default") }

func (d dice) namespace() string { return d.oneOf("red", "blue", "default", "ns-a", "ns-b") }

func (d dice) image() string {
	return d.oneOf("nginx", "redis", "example.com/web", "example.com/web-ui", "mirror/nginx")
}

func (f *forest) dice(name string) dice {
	sum := f.versions[name]
	for _, b := range []byte(name) {
		sum = sum*131 + uint64(b)
	}
	return dice{rand.New(rand.NewPCG(f.seed, sum))}
}

func asJSON(value any) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(text) + "\n"
}

// grow writes the tree anew.
func (f *forest) grow() files {
	f.files, f.declared = files{}, map[string][]declared{}
	f.folder("base", nil)
	f.folder("component", nil)
	var apps []string
	for _, name := range []string{"a", "b", "c", "d", "e"}[:3+f.dice("shape").IntN(3)] {
		var bases []string
		if d := f.dice("shape " + name); d.chance(40) {
			bases = []string{"base"}
		} else if d.chance(30) {
			bases = []string{name + "1", name + "2"}
			f.folder(bases[0], nil)
			f.folder(bases[1], nil)
		}
		f.folder(name, bases)
		apps = append(apps, name)
	}
	f.folder("app", apps)
	return f.files
}

// edit changes one file, or the set of a folder's files.
func (f *forest) edit(d dice) {
	names := slices.Sorted(maps.Keys(f.files))
	name := names[d.IntN(len(names))]
	if d.chance(20) {
		name = "app/kustomization.yaml" + d.oneOf("", " images", " patches")
	}
	f.versions[name] += 1 + d.Uint64N(1000)
}

func (f *forest) folder(name string, bases []string) {
	d, k := f.dice(name+"/kustomization.yaml"), object{}
	resources, usesBase := []string{}, slices.Contains(bases, "base")
	for _, base := range bases {
		resources, f.declared[name] = append(resources, "../"+base), append(f.declared[name], f.declared[base]...)
	}
	count := 1 + d.IntN(3)
	if name == "app" || name == "component" {
		count--
	}
	for i := range count {
		resources = append(resources, fmt.Sprint(i, ".yaml"))
		f.manifests(name, resources[len(resources)-1])
	}
	d.Shuffle(len(resources), func(i, j int) { resources[i], resources[j] = resources[j], resources[i] })
	k["resources"] = resources
	f.renames(d, k, name, usesBase)
	f.generators(d, k, name)
	if f.kinds == nil {
		f.transformers(d, k, name)
		f.patches(f.dice(name+"/kustomization.yaml patches"), k, name)
	}
	if d := f.dice(name + "/kustomization.yaml images"); d.chance(40) {
		var images []object
		for range 1 + d.IntN(3) {
			images = append(images, object{"name": d.image() + d.oneOf("", "", "", ":1"), "newName": d.oneOf("", "", d.image()),
				"newTag": d.oneOf("2", "3")})
		}
		k["images"] = images
	}
	if name == "component" {
		k["apiVersion"], k["kind"] = "kustomize.config.k8s.io/v1alpha1", "Component"
	} else if name == "app" && d.chance(25) || name == "b" && d.chance(10) {
		k["components"] = []string{"../component"}
	}
	f.files[name+"/kustomization.yaml"] = asJSON(k)
}

func (f *forest) renames(d dice, k object, name string, usesBase bool) {
	// Most trees must build, so folders mostly keep their objects apart.
	if name == "app" || name == "base" || name == "component" {
		for _, key := range []string{"namespace", "namePrefix", "nameSuffix"} {
			if d.chance(15) {
				k[key] = map[string]string{"namespace": d.namespace(), "namePrefix": "top-", "nameSuffix": "-top"}[key]
			}
		}
		return
	}
	if d.chance(60) {
		k["namespace"] = d.oneOf("ns-"+name, "ns-"+name, d.namespace())
	}
	if d.chance(55) || usesBase && d.chance(80) {
		k["namePrefix"] = name + "-"
	}
	if d.chance(20) {
		k["nameSuffix"] = d.oneOf("-"+name, "-v1")
	}
}

func (f *forest) generators(d dice, k object, name string) {
	for _, kind := range []string{"ConfigMap", "Secret"} {
		if !d.chance(30) {
			continue
		}
		file := strings.ToLower(kind) + ".env"
		f.files[name+"/"+file] = fmt.Sprintln("KEY=", f.dice(name+"/"+file).IntN(100))
		args := object{"name": d.oneOf("cache", "made", "made-"+name), d.oneOf("envs", "files"): []string{file}}
		if old := f.pick(d, name, kind); old.name != "" && d.chance(50) {
			args["name"], args["namespace"], args["behavior"] = old.name, old.namespace, d.oneOf("merge", "replace")
		} else {
			args["namespace"], args["options"] = d.oneOf("", d.namespace()), object{"disableNameSuffixHash": d.chance(20)}
			f.declared[name] = append(f.declared[name], declared{"v1", kind, args["namespace"].(string), args["name"].(string)})
		}
		k[strings.ToLower(kind[:1])+kind[1:]+"Generator"] = []object{args}
	}
}

// pick returns an object of the kind, if there is one, and mostly one whose name is declared once.
func (f *forest) pick(d dice, folder, kind string) declared {
	all, careless := f.declared[folder], d.chance(8)
	for _, i := range d.Perm(len(all)) {
		twins := slices.DeleteFunc(slices.Clone(all), func(o declared) bool { return o.kind != all[i].kind || o.name != all[i].name })
		if (kind == "" || all[i].kind == kind) && (careless || len(twins) == 1) {
			return all[i]
		}
	}
	return declared{}
}

func (f *forest) transformers(d dice, k object, name string) {
	if d.chance(30) {
		k["labels"] = []object{{"pairs": object{"team": name}, "includeSelectors": d.chance(50), "includeTemplates": d.chance(50)}}
	}
	if d.chance(15) {
		k["commonAnnotations"] = object{"from": name}
	}
	if target := f.pick(d, name, "Deployment"); target.name != "" && d.chance(20) {
		k["replicas"] = []object{{"name": target.name, "count": d.IntN(9)}}
	}
	source := f.pick(d, name, "")
	switch roll := d.IntN(150); {
	case roll < 4 && source.name != "":
		k["replacements"] = []object{{
			"source": object{"kind": source.kind, "name": source.name},
			"targets": []object{{
				"select": object{"kind": "Deployment"}, "fieldPaths": []string{"spec.template.spec.serviceAccountName"},
				"options": object{"create": true},
			}},
		}}
	case roll < 8:
		f.files[name+"/plugin.json"] = asJSON([]object{{"op": "add", "path": "/plugin", "value": f.dice(name + "/plugin.json").IntN(100)}})
		k["transformers"] = []string{"{apiVersion: builtin, kind: PatchTransformer, metadata: {name: p}, path: plugin.json, target: {}}"}
	case roll == 8:
		f.files[name+"/config.yaml"] = "nameReference:\n- kind: ConfigMap\n  fieldSpecs: [{kind: Widget, path: spec/config}]\n"
		k["configurations"] = []string{"config.yaml"}
	case roll == 9 && source.name != "":
		k["vars"] = []object{{"name": "NAME", "objref": object{"apiVersion": source.apiVersion, "kind": source.kind, "name": source.name}}}
	case roll < 13:
		k["sortOptions"] = object{"order": d.oneOf("legacy", "fifo")}
	case roll == 13:
		k["buildMetadata"] = []string{"originAnnotations"}
	}
}

func (f *forest) patches(d dice, k object, name string) {
	add := func(key string, item any) { list, _ := k[key].([]any); k[key] = append(list, item) }
	merge := func(o declared) object {
		metadata := object{"name": o.name, d.oneOf("labels", "annotations"): object{"patched": name + d.name()}}
		if o.namespace != "" {
			metadata["namespace"] = o.namespace
		}
		return object{"apiVersion": o.apiVersion, "kind": o.kind, "metadata": metadata}
	}
	count := d.IntN(2)
	if name == "app" {
		count = d.IntN(4)
	}
	for i := range count {
		o := f.pick(d, name, "")
		selector := object{"kind": d.oneOf("", o.kind), "name": d.oneOf("", o.name, o.name, "a-"+o.name, ".*b"),
			"namespace": d.oneOf("", "", d.namespace())}
		if d.chance(15) {
			selector["labelSelector"] = d.oneOf("patched", "team=a")
		}
		operation := func(path string, value any) string {
			return asJSON([]object{{"op": "add", "path": path, "value": value}})
		}
		file, exactly := fmt.Sprint("patch", i, ".yaml"), object{"kind": o.kind, "name": o.name}
		switch roll := d.IntN(100); {
		case o.name == "":
		case roll < 15:
			add("patches", object{"patch": asJSON(merge(o))})
		case roll < 35:
			f.files[name+"/"+file] = asJSON(merge(o)) + "---\n# more\n---\n" + asJSON(merge(f.pick(d, name, o.kind)))
			if d.chance(50) {
				add("patches", object{"path": file})
			} else {
				add("patchesStrategicMerge", file)
			}
		case roll < 55:
			add("patches", object{"patch": asJSON(merge(o)), "target": selector})
		case roll < 75:
			f.files[name+"/"+file] = operation("/extra", f.dice(name+"/"+file).IntN(100))
			add("patches", object{"path": file, "target": selector})
		case roll < 82:
			add("patchesJson6902", object{"patch": operation("/older", name), "target": exactly})
		case roll < 88:
			add("patches", object{"patch": operation("/metadata/annotations", object{localConfig: "true"}), "target": exactly})
		case roll < 92:
			add("patches", object{"patch": operation("/metadata/"+d.oneOf("name", "name", "namespace"), d.name()), "target": exactly})
		default:
			patch := merge(o)
			patch["$patch"] = "delete"
			add("patches", object{"patch": asJSON(patch), "target": []object{exactly, selector, nil}[d.IntN(3)]})
		}
	}
}

const localConfig = "config.kubernetes.io/local-config"

func (f *forest) manifests(folder, file string) {
	d := f.dice(folder + "/" + file)
	var documents []string
	for range 1 + d.IntN(5) {
		o, content := d.object(folder, f.kinds)
		if slices.ContainsFunc(f.declared[folder], func(old declared) bool { return old.kind == o.kind && old.name == o.name }) &&
			!d.chance(3) {
			continue
		}
		f.declared[folder], documents = append(f.declared[folder], o), append(documents, asJSON(content))
	}
	if len(documents) > 1 && d.chance(10) {
		documents[0] = `{"apiVersion": "v1", "kind": "List", "items": [` + documents[0] + "]}\n"
	}
	f.files[folder+"/"+file] = strings.Join(documents, d.oneOf("---\n", "---\n", "--- # next\n", "---\n---\n")) + "# end\n"
}

func (d dice) object(folder string, kinds []string) (declared, object) {
	named := func() object { return object{"name": d.oneOf(d.name(), d.name(), "made", "made-app")} }
	subject := func() object {
		s := object{"kind": "ServiceAccount", "name": d.name()}
		if d.chance(75) {
			s["namespace"] = d.namespace()
		}
		return s
	}
	const rbac = "rbac.authorization.k8s.io"
	if kinds == nil {
		kinds = append(slices.Concat(families...), "ConfigMap", "Widget")
	}
	o := declared{apiVersion: "v1", name: d.name(), kind: d.oneOf(kinds...)}
	content := object{}
	switch o.kind {
	case "Deployment":
		o.apiVersion, content["spec"] = "apps/v1", object{"template": object{"spec": object{
			"serviceAccountName": d.name(), "volumes": []object{{"name": "v", "configMap": named()}}, "initContainers": nil,
			"containers": []object{{"name": "c", "image": d.image() + ":1", "args": []string{"$(NAME)"},
				"envFrom": []object{{"secretRef": named()}}}},
		}}}
	case "ConfigMap", "Secret":
		content["data"] = object{"key": d.oneOf("YQ==", "Yg==")}
	case "Role", "ClusterRole":
		o.apiVersion, content["rules"] = rbac+"/v1", []object{{"resourceNames": []any{named()["name"]}}}
	case "RoleBinding", "ClusterRoleBinding":
		o.apiVersion, content["subjects"] = rbac+"/v1", []object{subject(), subject()}[d.IntN(2):]
		content["roleRef"] = object{"apiGroup": rbac, "kind": d.oneOf("Role", "ClusterRole"), "name": d.name()}
	case "HorizontalPodAutoscaler":
		o.apiVersion, content["spec"] = "autoscaling/v2", object{"scaleTargetRef": named()}
	case "ValidatingWebhookConfiguration":
		o.apiVersion, content["webhooks"] = "admissionregistration.k8s.io/v1",
			[]object{{"name": "w", "clientConfig": object{"service": subject()}}}
	case "Widget":
		o.apiVersion, content["spec"] = "example.com/v1", object{"config": d.name(), "image": d.image()}
	}
	isCluster := strings.HasPrefix(o.kind, "Cluster") || content["webhooks"] != nil
	if d.chance(25) || isCluster && d.chance(70) {
		o.name += "-" + folder
	}
	metadata := object{"name": o.name}
	if !isCluster && d.chance(35) {
		o.namespace = d.namespace()
		metadata["namespace"] = o.namespace
	}
	if d.chance(5) {
		metadata["annotations"] = object{localConfig: d.oneOf("true", "true", "false")}
	}
	content["apiVersion"], content["kind"], content["metadata"] = o.apiVersion, o.kind, metadata
	return o, content
}
