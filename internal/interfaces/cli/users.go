package cli

import (
	"context"
	"fmt"
	"net/http"
	"net/url"

	"github.com/spf13/cobra"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/engine"
)

const rolesHelp = "A viewer only looks. A syncer also runs, approves and undoes syncs. An operator may do everything."

func (a *app) users() *cobra.Command {
	return group("users", "Give people their own passwords, tokens and roles",
		a.listUsers(), a.addUser(), a.setUserRole(), a.setUserPassword(), a.userToken(), a.removeUser())
}

func (a *app) listUsers() *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List the users", Args: cobra.NoArgs,
		RunE: a.connected(engine.Inspecting, func(ctx context.Context, c *client, _ []string) error {
			page, err := call[api.Page[api.User]](ctx, c, http.MethodGet, "/users", nil)
			if err != nil {
				return err
			}
			return a.print(page, func() { printUsers(page.Items) })
		}),
	}
}

func printUsers(all []api.User) {
	if len(all) == 0 {
		fmt.Println("There are no users. Add one with `waybill users add NAME --role ROLE`.")
		return
	}
	t := newTable("NAME", "ROLE", "TOKEN", "ADDED")
	defer t.Flush()
	for _, u := range all {
		token := "no"
		if u.HasToken {
			token = "yes"
		}
		t.row(u.Name, u.Role, token, clock(u.CreatedAt))
	}
}

func (a *app) addUser() *cobra.Command {
	var request api.NewUser
	var password passwordFlag
	command := &cobra.Command{
		Use: "add NAME", Short: "Add a user, and print their first password", Args: cobra.ExactArgs(1),
		Long:    "Add a user, and print their first password.\n\n" + rolesHelp,
		Example: "  waybill users add support@example.com --role viewer",
		RunE: a.connected(engine.Inspecting, func(ctx context.Context, c *client, args []string) (err error) {
			request.Name = args[0]
			request.UserPassword, err = password.read(ctx)
			if err != nil {
				return err
			}
			return a.changeUser(ctx, c, http.MethodPost, "/users", request, func(u api.User) {
				fmt.Printf("Added %s, with the role %s.\n", u.Name, u.Role)
			})
		}),
	}
	command.Flags().StringVar(&request.Role, "role", "", "viewer, syncer or operator")
	_ = command.MarkFlagRequired("role") // fails only for an unknown flag
	offer(command, "role", "viewer", "syncer", "operator")
	password.add(command)
	return command
}

func (a *app) setUserRole() *cobra.Command {
	return &cobra.Command{
		Use: "role NAME ROLE", Short: "Change a user's role, at once", Args: cobra.ExactArgs(2),
		Long: "Change a user's role, at once.\n\n" + rolesHelp,
		RunE: a.connected(engine.Inspecting, func(ctx context.Context, c *client, args []string) error {
			return a.changeUser(ctx, c, http.MethodPut, userPath(args[0])+"/role", api.UserRole{Role: args[1]}, func(u api.User) {
				fmt.Printf("%s now has the role %s.\n", u.Name, u.Role)
			})
		}),
	}
}

func (a *app) setUserPassword() *cobra.Command {
	var password passwordFlag
	command := &cobra.Command{
		Use: "password NAME", Short: "Give a user a new password, and sign them out", Args: cobra.ExactArgs(1),
		RunE: a.connected(engine.Inspecting, func(ctx context.Context, c *client, args []string) error {
			request, err := password.read(ctx)
			if err != nil {
				return err
			}
			return a.changeUser(ctx, c, http.MethodPut, userPath(args[0])+"/password", request, func(u api.User) {
				fmt.Printf("%s has a new password, and is signed out everywhere.\n", u.Name)
				if u.HasToken {
					fmt.Println("Their token still works; `waybill users token --revoke` ends it.")
				}
			})
		}),
	}
	password.add(command)
	return command
}

func (a *app) userToken() *cobra.Command {
	var revoke bool
	command := &cobra.Command{
		Use: "token NAME", Short: "Print a new token for a user's commands and API calls, in place of any earlier one", Args: cobra.ExactArgs(1),
		RunE: a.connected(engine.Inspecting, func(ctx context.Context, c *client, args []string) error {
			path := userPath(args[0]) + "/token"
			if revoke {
				return a.changeUser(ctx, c, http.MethodDelete, path, nil, func(u api.User) { fmt.Printf("%s now has no token.\n", u.Name) })
			}
			return a.changeUser(ctx, c, http.MethodPost, path, nil, func(u api.User) { fmt.Println(u.Token) })
		}),
	}
	command.Flags().BoolVar(&revoke, "revoke", false, "end the user's token, and make no new one")
	return command
}

func (a *app) removeUser() *cobra.Command {
	return &cobra.Command{
		Use: "remove NAME", Short: "Remove a user, and end their sessions and their token", Args: cobra.ExactArgs(1),
		RunE: a.connected(engine.Inspecting, func(ctx context.Context, c *client, args []string) error {
			return a.changeUser(ctx, c, http.MethodDelete, userPath(args[0]), nil, func(u api.User) { fmt.Printf("%s is removed.\n", u.Name) })
		}),
	}
}

func userPath(name string) string { return "/users/" + url.PathEscape(name) }

// changeUser makes one change and reports it, with any password that Waybill made up.
func (a *app) changeUser(ctx context.Context, c *client, method, path string, input any, report func(api.User)) error {
	u, err := call[api.User](ctx, c, method, path, input)
	if err != nil {
		return err
	}
	return a.print(u, func() {
		report(u)
		if u.Password != "" {
			fmt.Printf("Password: %s\nIt is not shown again. They can change it in the dashboard.\n", u.Password)
		}
	})
}

// passwordFlag is set when a password is to be typed. No flag takes the password itself, which a shell's history would keep.
type passwordFlag struct{ ask bool }

func (f *passwordFlag) add(command *cobra.Command) {
	command.Flags().BoolVar(&f.ask, "ask-password", false, "read the password from the terminal or standard input, and do not make one up")
}

func (f *passwordFlag) read(ctx context.Context) (api.UserPassword, error) {
	if !f.ask {
		return api.UserPassword{}, nil
	}
	password, err := newPrompter().secret(ctx, "Password")
	return api.UserPassword{Password: &password}, err
}
