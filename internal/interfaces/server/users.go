package server

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/core/users"
)

func (s *server) registerUsers(routes huma.API) {
	route(s, routes, operatorOnly, huma.Operation{
		OperationID: "list-users", Method: http.MethodGet, Path: "/users", Summary: "List the users, by name.",
	}, s.listUsers)
	route(s, routes, operatorOnly, huma.Operation{
		OperationID: "add-user", Method: http.MethodPost, Path: "/users", DefaultStatus: http.StatusCreated, Summary: "Add a user.",
	}, s.addUser)
	route(s, routes, operatorOnly, huma.Operation{
		OperationID: "remove-user", Method: http.MethodDelete, Path: "/users/{name}", Summary: "Remove a user, and end their sessions and their token.",
	}, func(ctx context.Context, in *byName) (api.User, error) { return viewUser(s.users.Remove(ctx, in.Name)) })
	route(s, routes, operatorOnly, huma.Operation{
		OperationID: "set-user-role", Method: http.MethodPut, Path: "/users/{name}/role", Summary: "Change a user's role, in their open sessions too.",
	}, s.setUserRole)
	route(s, routes, operatorOnly, huma.Operation{
		OperationID: "set-user-password", Method: http.MethodPut, Path: "/users/{name}/password", Summary: "Replace a user's password, and end their sessions.",
	}, s.setUserPassword)
	route(s, routes, operatorOnly, huma.Operation{
		OperationID: "issue-user-token", Method: http.MethodPost, Path: "/users/{name}/token", Summary: "Give a user a token for the API, in place of any earlier one.",
	}, s.issueUserToken)
	route(s, routes, operatorOnly, huma.Operation{
		OperationID: "revoke-user-token", Method: http.MethodDelete, Path: "/users/{name}/token", Summary: "Leave a user with no token.",
	}, func(ctx context.Context, in *byName) (api.User, error) {
		return viewUser(s.users.RevokeToken(ctx, in.Name))
	})
}

func (s *server) listUsers(ctx context.Context, _ *struct{}) (api.Page[api.User], error) {
	all, err := s.users.List(ctx)
	page := api.Page[api.User]{Items: []api.User{}}
	for _, u := range all {
		page.Items = append(page.Items, describeUser(&u))
	}
	return page, err
}

func (s *server) addUser(ctx context.Context, in *body[api.NewUser]) (api.User, error) {
	role, err := users.ParseRole(in.Body.Role)
	if err != nil {
		return api.User{}, err
	}
	password, madeUp := choosePassword(in.Body.UserPassword)
	view, err := viewUser(s.users.Add(ctx, in.Body.Name, role, password))
	if err != nil {
		return view, err
	}
	s.Log.Info("added a user", "user", view.Name, "role", role, "by", principalOf(ctx).origin)
	view.Password = madeUp
	return view, nil
}

func (s *server) setUserRole(ctx context.Context, in *struct {
	Name string `path:"name"`
	Body api.UserRole
}) (api.User, error) {
	role, err := users.ParseRole(in.Body.Role)
	if err != nil {
		return api.User{}, err
	}
	view, err := viewUser(s.users.SetRole(ctx, in.Name, role))
	if err == nil {
		s.Log.Info("changed a user's role", "user", view.Name, "role", role, "by", principalOf(ctx).origin)
	}
	return view, err
}

func (s *server) setUserPassword(ctx context.Context, in *struct {
	Name string `path:"name"`
	Body *api.UserPassword
}) (api.User, error) {
	password, madeUp := choosePassword(orZero(in.Body))
	view, err := viewUser(s.users.SetPassword(ctx, in.Name, password))
	view.Password = madeUp
	return view, err
}

func (s *server) issueUserToken(ctx context.Context, in *byName) (api.User, error) {
	u, token, err := s.users.IssueToken(ctx, in.Name)
	view, err := viewUser(u, err)
	view.Token = token
	return view, err
}

// choosePassword returns the password that a request gives, or else a new one. madeUp is empty unless it is new.
func choosePassword(request api.UserPassword) (password, madeUp string) {
	if request.Password != nil {
		return *request.Password, ""
	}
	madeUp = users.NewPassword()
	return madeUp, madeUp
}

// viewUser turns the result of a change into its reply.
func viewUser(u *users.User, err error) (api.User, error) {
	if err != nil {
		return api.User{}, err
	}
	return describeUser(u), nil
}

func describeUser(u *users.User) api.User {
	return api.User{Name: u.Name, Role: string(u.Role), HasToken: u.HasToken(), CreatedAt: u.CreatedAt.UTC()}
}
