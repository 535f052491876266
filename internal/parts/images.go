package parts

import (
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"
)

// imageKeys are those whose values the key images may change.
var imageKeys = []string{"image", "reference"}

// addImages gives an item of the root's images only to the parts that have the image, so that a new tag leaves the others as they are.
// Nothing acts after these items, and no other item takes the same image. So if a part that lacks one would have needed it, the
// image shows.
func (n *node) addImages() error {
	images := n.Kustomization.Images
	hasPatterns := slices.ContainsFunc(images, func(image types.Image) bool { return strings.ContainsAny(image.Name, `\+*?()|[]{}^$`) })
	for i, image := range images {
		overlapping := func(other types.Image) bool { return overlap(image.Name, other.Name) }
		if n.via != nil || hasPatterns || slices.ContainsFunc(images[:i], overlapping) || slices.ContainsFunc(images[i+1:], overlapping) {
			n.share(imageEntry(image))
			continue
		}
		e := imageEntry(image)
		e.wish = &wish{demand: anyNumber, image: true, name: image.Name}
		n.append(e)
	}
	if n.via == nil && len(images) > 0 {
		// Any item has kustomize check each list of containers, and write one that is null as empty.
		n.share(imageEntry(types.Image{Name: "no such image"}))
	}
	return nil
}

// grantImages gives the part the entries for any of some images.
func (part *Part) grantImages(entries []*entry, images []string) {
	for _, e := range entries {
		if slices.ContainsFunc(images, func(image string) bool { return overlap(e.wish.name, image) }) {
			part.grant(e)
		}
	}
}

func imageEntry(image types.Image) *entry {
	return &entry{
		content: labelled("images", content{key: Key(encode(image))}),
		add:     func(k *types.Kustomization) { k.Images = append(k.Images, image) },
	}
}

// overlap errs towards yes on whether two names, with or without a tag, can mean one image. To kustomize, a dot is any character.
func overlap(a, b string) bool {
	if len(a) > len(b) {
		a, b = b, a
	}
	if len(a) < len(b) && !strings.Contains(":@.", b[len(a):len(a)+1]) && isASCII(a) && isASCII(b) {
		return false
	}
	for i := len(a) - 1; i >= 0; i-- {
		if a[i] != b[i] && a[i] != '.' && b[i] != '.' {
			return !isASCII(a) || !isASCII(b)
		}
	}
	return true
}

// isASCII matters as a dot then stands for one byte.
func isASCII(text string) bool {
	for i := range len(text) {
		if text[i] >= 0x80 {
			return false
		}
	}
	return true
}
